"""RTSC: "Resisting Label Drift: Real-Time Multi-View Clustering with Semantic Consistency"."""
