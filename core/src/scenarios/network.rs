//! HTTP servers that bend the rules, and what stands before them.
