"""Files of manifests, served as a cluster so that a survey can judge them."""
