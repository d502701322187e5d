//! Which version is being upgraded to.

use crate::{
    knowledge::landing::Goal,
    model::{Distribution, version::Version},
    settings::Settings,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub version: Version,
    pub text: String,
}

impl Release {
    /// Of what runs. Only K3s and RKE2 give all their parts the same suffix.
    fn running(text: &str) -> Option<Self> {
        let version: Version = text.replace('_', "+").parse().ok()?;
        let is_marked = Distribution::marked(|mark| text.contains(&format!("+{mark}"))).is_some();
        let text = match is_marked {
            true => text,
            false if version.is_prerelease => text.split('+').next()?,
            false => text.split(['+', '-', '_']).next()?,
        };
        Some(Self {
            version,
            text: text.into(),
        })
    }

    pub fn goal(&self) -> Goal<'_> {
        Goal::new(self.version, &self.text)
    }

    fn rank(&self) -> impl Ord + use<> {
        let Version {
            minor,
            patch,
            is_prerelease,
        } = self.version;
        (
            minor,
            patch,
            !is_prerelease,
            self.text.len(),
            self.text.clone(),
        )
    }
}

pub struct Aim {
    given: Option<Release>,
    /// It never falls, or an upgrade that kubeadm has rolled back would seem to have landed.
    newest: Option<Release>,
}

impl Aim {
    pub fn new(settings: &Settings) -> Self {
        let given = settings.target_version.zip(settings.target_text.clone());
        Self {
            given: given.map(|(version, text)| Release { version, text }),
            newest: None,
        }
    }

    pub fn is_given(&self) -> bool {
        self.given.is_some()
    }

    /// `planned` are the releases of the Plans that have nodes left.
    pub fn target<'a>(
        &mut self,
        planned: impl Iterator<Item = String>,
        running: impl Iterator<Item = &'a str>,
    ) -> Option<Release> {
        let running = running.filter_map(Release::running);
        self.newest = running.chain(self.newest.take()).max_by_key(Release::rank);
        let planned = planned.filter_map(|it| Release::running(&it));
        let planned = planned.max_by_key(Release::rank);
        self.given.clone().or(planned).or(self.newest.clone())
    }
}
