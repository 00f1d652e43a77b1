"""The model of the samples: what the values are, each sample's depth, and its covariates."""
