//! What the checks of the target version share.

use std::fmt::Display;

use super::upgrade::Upgrade;
use crate::{
    findings::{Code, Finding, Outcome},
    model::Outlook::Permanent,
    releases::{Refusal, Release},
    text::excerpt,
};

/// The target's table. Where there is none, `outcome` is told why.
pub fn release(upgrade: &Upgrade, outcome: &mut Outcome) -> Option<&'static Release> {
    let Some(target) = upgrade.to else {
        outcome.note("the rules about the new version: no target_version was given");
        return None;
    };
    let release = Release::of(target.minor);
    if release.is_none() {
        let message = format!(
            "What Kubernetes 1.{} refuses is not known, so that was not judged.",
            target.minor
        );
        let finding = Finding::risk(Code::TargetUnknown, Permanent, message)
            .concerning(format!("the table of 1.{}", target.minor))
            .seen(format!("This build has tables for 1.{} to 1.{}.", Release::OLDEST, Release::NEWEST))
            .remedy("Use a newer admission_ready that knows the target. If there is none, read the target's release notes for removed gates and flags.");
        outcome.absorb(finding);
    }
    release
}

/// A gate, flag, admission plugin or `--runtime-config` key with which the target's program exits.
/// `setting` and `place` name it and where it is set, as in a sentence. The remedy is the caller's.
pub fn refused(
    code: Code,
    release: &Release,
    component: impl Display,
    setting: &str,
    place: &str,
    why: Refusal,
) -> Finding {
    let setting = excerpt(setting);
    let message = format!(
        "{component} 1.{} will not start: {setting}, set in {place}, {why}.",
        release.minor
    );
    Finding::blocker(code, Permanent, message)
        .seen(format!(
            "This comes from the built-in list of what Kubernetes {} accepts.",
            release.version
        ))
        .concerning(format!("{component} {setting} {place}"))
}
