"""Questions about journeys: funnels, what directly follows what, and what stands out."""
