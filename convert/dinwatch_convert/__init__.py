"""The workstation: exact psychoacoustics, data sets, training and quantisation."""
