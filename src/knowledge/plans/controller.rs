//! The release and the settings of the controller that acts on a Plan.

use k8s_openapi::api::core::v1::ConfigMap;

use super::{
    deployments::{Deployment, NAME, position, watched},
    plan::Plan,
};
use crate::{
    cluster::Snapshot,
    findings::{Finding, Grounds::Doubtful, Outcome},
    model::{Image, Labels, Target, User, version::numbers},
};

/// Where its own manifests keep its settings.
const USUAL_CONFIG_MAP: &str = "default-controller-env";

/// The release of the controller that brought a behaviour.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Since([u32; 3]);

impl Since {
    pub const COPIES_LABELS: Self = Self([0, 13, 3]);
    pub const ALWAYS_SETS_DEADLINE: Self = Self([0, 15, 3]);
    /// It reads a drain's timeout into 32 bits.
    pub const SHORT_NUMBERS: Self = Self([0, 16, 3]);
    pub const KNOWS_WINDOWS: Self = Self([0, 19, 0]);
}

#[derive(Clone, Debug, Default)]
pub struct Controller {
    pub environment: Labels,
    /// Its image's tag. None unless its Deployment was found, and all its settings were read.
    pub tag: Option<String>,
    pub user: Option<User>,
}

impl Controller {
    /// With no controller among the `deployments`, it is taken to be
    /// as its own manifests install it, beside the Plan.
    pub async fn of(
        plan: &Plan,
        deployments: &[Deployment],
        snapshot: &Snapshot<'_>,
        outcome: &mut Outcome,
    ) -> Self {
        let home = &plan.metadata.namespace;
        let own = deployments
            .iter()
            .filter(|it| watched(&it.workload).as_ref() == Some(home));
        let own = own.max_by_key(|it| it.workload.ready());
        let namespace = own.map_or(home, |it| &it.workload.metadata.namespace);
        let container = own.and_then(|it| it.pod.containers.get(position(&it.workload)?));
        let mut is_whole = true;
        let mut read = async |name: &str| {
            let target = Target::of::<ConfigMap>().within(namespace).named(name);
            let config = snapshot.get::<ConfigMap>(&target).await;
            let config = outcome.require(snapshot, "the controller's ConfigMap", config);
            is_whole &= config.is_some();
            config.and_then(|it| it.data).unwrap_or_default()
        };
        let mut environment = match container {
            Some(_) => Labels::new(),
            None => read(USUAL_CONFIG_MAP).await,
        };
        let mut has_secret_settings = false;
        for source in container.iter().flat_map(|it| it.env_from.iter().flatten()) {
            has_secret_settings |= source.secret_ref.is_some();
            if let Some(config) = &source.config_map_ref {
                let prefix = source.prefix.as_deref().unwrap_or_default();
                let entries = read(&config.name).await.into_iter();
                environment.extend(entries.map(|(key, value)| (format!("{prefix}{key}"), value)));
            }
        }
        let variables = container.iter().flat_map(|it| it.env.iter().flatten());
        for variable in variables.filter(|it| it.name.starts_with("SYSTEM_UPGRADE_")) {
            let source = variable.value_from.clone().unwrap_or_default();
            has_secret_settings |= source.secret_key_ref.is_some();
            let label = source.field_ref.and_then(|field| {
                let key = field.field_path.strip_prefix("metadata.labels['")?;
                let labels = &own?.workload.spec.template.metadata.labels;
                labels.get(key.strip_suffix("']")?).cloned()
            });
            let value = match source.config_map_key_ref {
                Some(entry) => read(&entry.name).await.remove(&entry.key),
                None => label.or(variable.value.clone()),
            };
            environment.insert(variable.name.clone(), value.unwrap_or_default());
        }
        let is_usual = |it: &&Deployment| {
            it.workload.metadata.name == NAME && it.workload.metadata.namespace == *home
        };
        let sender = own.or(deployments.iter().find(is_usual));
        let account = sender.and_then(|it| it.pod.service_account_name.as_ref());
        let container = container.filter(|_| is_whole && !has_secret_settings);
        Self {
            environment,
            tag: container.map(|it| Image::parse(&it.image).tag().into()),
            user: account.map(|name| User::service_account(namespace, name)),
        }
    }

    /// A tag that is no release, such as `latest`, stands for the newest.
    pub fn has(&self, behaviour: Since) -> bool {
        let release = self.tag.as_deref().and_then(numbers);
        release.is_none_or(|release| Since(release) >= behaviour)
    }

    /// For a blocker that depends on its release or its settings.
    pub fn if_found(&self, finding: Finding) -> Finding {
        let reason = "the controller's release and settings could not all be read";
        finding.demoted_if(self.tag.is_none(), Doubtful, reason)
    }

    pub fn name(&self) -> &str {
        let given = self.environment.get("SYSTEM_UPGRADE_CONTROLLER_NAME");
        given.filter(|it| !it.is_empty()).map_or(NAME, |it| it)
    }

    pub fn job_setting<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.environment
            .get(&format!("SYSTEM_UPGRADE_JOB_{name}"))
            .filter(|value| !value.is_empty())?
            .parse()
            .ok()
    }

    pub fn kubectl_for_windows(&self) -> Option<String> {
        self.job_setting("KUBECTL_IMAGE_WINDOWS")
    }
}
