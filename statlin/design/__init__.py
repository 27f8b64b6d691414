"""From a formula and a frame to the design, and from the design to blocks of rows."""
