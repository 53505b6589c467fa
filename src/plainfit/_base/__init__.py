"""What every model shares: the estimator protocol, input checks, row blocks and metrics."""
