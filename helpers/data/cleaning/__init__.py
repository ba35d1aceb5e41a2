"""Tell wear from what only looks like it: in the `past` of a fleet, and in the units now in `service`."""
