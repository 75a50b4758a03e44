"""From an embedding to clusters, and to the anchors that carry them to other rows."""
