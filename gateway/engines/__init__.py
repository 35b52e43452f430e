"""The engines that run a query, each behind the interface in `base`."""
