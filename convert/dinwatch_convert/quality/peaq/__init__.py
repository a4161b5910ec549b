"""PEAQ's basic version, as GstPEAQ computes it. It does not conform to ITU-R BS.1387; see docs/quality.md."""
