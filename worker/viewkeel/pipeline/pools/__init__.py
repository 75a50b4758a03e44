"""Where rows wait: for a batch to fill, for their other views, or for the rest of a view."""
