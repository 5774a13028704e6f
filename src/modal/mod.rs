//! Natural frequencies, damping and mode shapes: identifying them, and tracking them over time.
