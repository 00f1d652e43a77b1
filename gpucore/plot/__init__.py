"""Pictures of fitted models. They need the `plot` extra, and each returns its Axes."""
