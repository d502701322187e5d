//! The host check, on folders that stand for nodes.

mod files;
mod kubeadm;
mod kubelet;
mod node;
mod runtime;
mod units;
