"""Motor units: decomposing a recording, its report and its files, and following the units as they change."""
