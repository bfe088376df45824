//! `mcp-run batch --temporal` and `mcp-run worker`, on a real server.

mod cluster;
mod faults;
mod formats;
mod limits;
mod rows;
mod trust;
