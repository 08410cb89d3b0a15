//! A target is wholly old or wholly new, whatever goes wrong and whenever.

mod addresses;
mod limits;
mod live;
mod open_files;
mod races;
mod repository;
mod scenario;
mod sharing;
mod steps;
