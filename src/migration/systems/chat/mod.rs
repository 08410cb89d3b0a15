//! The data exports of chat products. They share their layout, and how a conversation becomes memories.

pub(super) mod chatgpt;
pub(super) mod claude;
mod conversation;
mod files;
mod instructions;
mod saved;
