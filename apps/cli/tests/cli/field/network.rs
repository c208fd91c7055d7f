//! HTTP servers, and what stands before them.
