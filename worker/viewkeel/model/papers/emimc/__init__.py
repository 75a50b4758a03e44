"""EMIMC: "Evolutionary Memory-Enhanced Incremental Multi-View Clustering"."""
