//! Servers that are slow to read, or say too much.
