//! Cross-spectra, and what is read from them.
