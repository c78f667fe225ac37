"""Units, spectra, harmonic transforms and random streams."""
