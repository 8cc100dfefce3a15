"""The searches behind `cluster.kmedoids`, one to a file."""
