"""From raw views to points on a sphere: scale, project, fuse."""
