"""Every clustering method in one form, for `segment`, `choose_k`, saved models and the command."""
