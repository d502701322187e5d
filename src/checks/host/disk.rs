//! Whether kubeadm's backups fit.

use std::path::Path;

use super::{file, shown};
use crate::{
    findings::{Code, Finding},
    model::Outlook::Permanent,
};

pub const BACKUPS: &str = "/etc/kubernetes/tmp";
const MIB: u64 = 1 << 20;
/// For the manifests and the kubelet's files.
const SMALL_FILES: u64 = MIB;
const LEAST_SPARE: u64 = 100 * MIB;

/// Free bytes. A file system keeps some for root, which kubeadm is.
pub struct Room {
    pub for_root: u64,
    pub for_all: u64,
}

/// `etcd` is local etcd's data folder and its size.
pub fn judge(room: &Room, etcd: Option<(&Path, u64)>) -> Option<Finding> {
    let needed = SMALL_FILES.saturating_add(etcd.map_or(0, |(_, bytes)| bytes));
    let (mut finding, free) = if room.for_root < needed {
        let message = format!("kubeadm's backups do not fit in {BACKUPS}.");
        (
            Finding::blocker(Code::DiskSpaceLow, Permanent, message),
            room.for_root,
        )
    } else if room.for_all < needed.saturating_add(needed.max(LEAST_SPARE)) {
        let message = format!("kubeadm's backups will leave little room in {BACKUPS}.");
        (
            Finding::note(Code::DiskSpaceLow, Permanent, message)
                .risk_if(room.for_all < needed.saturating_add(LEAST_SPARE)),
            room.for_all,
        )
    } else {
        return None;
    };
    let (needed, free) = (needed.div_ceil(MIB), free / MIB);
    finding = finding.seen(format!(
        "They take about {needed} MiB, and {free} MiB are free."
    ));
    if let Some((folder, _)) = etcd {
        finding = finding.seen(format!(
            "They include a copy of etcd's data in {}.",
            shown(folder)
        ));
    }
    let finding = finding
        .about(file(Path::new(BACKUPS)))
        .remedy("Make room on that file system; the backups of earlier upgrades stay in that folder until someone removes them.");
    Some(finding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_blocks_without_room_and_warns_without_a_margin() {
        for (for_root, for_all, etcd, label) in [
            (0, 0, None, Some("blocker")),
            (50, 50, None, Some("risk")),
            (200, 200, None, None),
            (400, 400, Some(500), Some("blocker")),
            (600, 0, Some(500), Some("risk")),
            (900, 900, Some(500), Some("warning")),
            (1100, 1100, Some(500), None),
        ] {
            let room = Room {
                for_root: for_root * MIB,
                for_all: for_all * MIB,
            };
            let found = judge(&room, etcd.map(|size| (Path::new("/e"), size * MIB)));
            assert_eq!(found.map(|it| it.label()), label, "{for_root} {etcd:?}");
        }
    }
}
