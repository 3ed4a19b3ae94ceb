//! Reads PostgreSQL and MySQL tables.
