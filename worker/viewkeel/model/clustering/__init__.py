"""From points to groups: a graph, its slow modes, a hierarchy, and a level of it."""
