"""From format 1 to format 2, in which the default method has one core for both modes."""
