"""Device drivers and dataset readers, and the samples and descriptions that they give."""
