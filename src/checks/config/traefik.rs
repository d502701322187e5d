//! The user's own settings for the Traefik that K3s and RKE2 bundle, against the target's chart.
//! Only keys are ever shown: a value may be a secret.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    findings::{Code, Finding, Outcome},
    input::yaml_documents,
    knowledge::k3s::Setup,
    model::{Distribution, Meta, Outlook::Permanent, Partial},
    text::excerpt,
};

/// Traefik 3 reads only `traefik.io`.
pub const OLD_GROUP: &str = "traefik.containo.us";
pub const OLD_KINDS: [&str; 9] = [
    "ingressroutes",
    "ingressroutetcps",
    "ingressrouteudps",
    "middlewares",
    "middlewaretcps",
    "serverstransports",
    "tlsoptions",
    "tlsstores",
    "traefikservices",
];
const FIRST_OF_TRAEFIK_3: u32 = 28;
/// From each chart on, the oldest Traefik that it will install.
const OLDEST_IMAGES: [(u32, [u32; 2]); 2] = [(FIRST_OF_TRAEFIK_3, [3, 0]), (40, [3, 6])];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ChartConfig {
    metadata: Meta,
    spec: Value,
}

#[derive(Deserialize)]
struct Dropped {
    chart: u32,
    key: String,
    instead: String,
    #[serde(default)]
    k3s_default: Value,
}

fn dropped() -> Vec<Dropped> {
    serde_saphyr::from_str(include_str!("traefik.yaml")).unwrap_or_default()
}

pub fn is_off(server: &Setup) -> bool {
    const CHOICE: &str = "ingress-controller";
    server.lists("disable", "traefik")
        || server.lists("disable", "rke2-traefik")
        || server.value(CHOICE).is_some() && !server.lists(CHOICE, "traefik")
}

/// Between two majors of the chart.
pub struct Step {
    pub distribution: Distribution,
    pub from: u32,
    pub to: u32,
}

impl Step {
    fn passes(&self, chart: u32) -> bool {
        self.from < chart && chart <= self.to
    }

    pub fn drops_the_old_group(&self) -> bool {
        self.passes(FIRST_OF_TRAEFIK_3)
    }

    fn risk(&self, subject: &str, fault: &str) -> Finding {
        let Self {
            distribution,
            from,
            to,
        } = self;
        let message =
            format!("{distribution} will take Traefik's chart from {from} to {to}, which {fault}.");
        Finding::risk(Code::BundledSettingLost, Permanent, message).concerning(subject)
    }

    pub fn values(&self, config: &ChartConfig) -> Outcome {
        let (object, mut outcome) = (
            config.metadata.object("HelmChartConfig"),
            Outcome::default(),
        );
        let what = format!("{object} was not fully judged");
        if is_set(&config.spec["valuesSecrets"]) {
            outcome.gap(&what, "it takes values from a Secret, which is not read");
        }
        let text = config.spec["valuesContent"].as_str().unwrap_or_default();
        let mut documents = yaml_documents(text).unwrap_or_else(|error| {
            outcome.gap(&what, format!("in valuesContent, {error}"));
            vec![]
        });
        documents.push(config.spec["values"].clone());
        for values in &documents {
            let all = self.keys(values).into_iter().chain(self.image(values));
            outcome.extend(all.map(|it| it.culprit(object.clone(), "edit")));
        }
        outcome
    }

    fn keys(&self, values: &Value) -> Vec<Finding> {
        let mut findings = vec![];
        for row in dropped().iter().filter(|it| self.passes(it.chart)) {
            let is_k3s = self.distribution == Distribution::K3s;
            let matters = |value: &Value| is_set(value) && !(is_k3s && *value == row.k3s_default);
            for (key, _) in matches(values, &row.key).iter().filter(|it| matters(it.1)) {
                let key = excerpt(key);
                let finding = self
                    .risk(&key, &format!("does not take the value {key}"))
                    .seen(format!("From version {}, the chart ignores this value or fails to install.", row.chart))
                    .remedy(format!("Write it as {} when you upgrade, also in any manifest on the servers that this object comes from.", row.instead));
                findings.push(finding);
            }
        }
        findings
    }

    fn image(&self, values: &Value) -> Option<Finding> {
        let (_, oldest) = OLDEST_IMAGES.iter().rfind(|it| it.0 <= self.to)?;
        let tag = values["image"]["tag"].to_string();
        let mut parts = tag
            .trim_matches(['"', 'v'])
            .split(['.', '-'])
            .map(str::parse::<u32>);
        let pinned = [parts.next()?.ok()?, parts.next()?.ok()?];
        let [major, minor] = oldest;
        let fault = format!("installs no Traefik older than {major}.{minor}, as image.tag asks");
        let finding = self
            .risk("image.tag", &fault)
            .remedy("Remove image.tag from the values.");
        (pinned < *oldest).then_some(finding)
    }

    pub fn stranded(&self, kind: &str, objects: &[Partial]) -> Option<Finding> {
        let names = objects
            .iter()
            .map(|it| format!("{}/{}", it.metadata.namespace, it.metadata.name));
        let finding = self
            .risk(kind, &format!("brings Traefik 3, and that reads no {kind} of {OLD_GROUP}"))
            .affecting(names)
            .remedy("Apply them again with the apiVersion traefik.io/v1alpha1, and delete the old ones.")
            .command(format!("kubectl get --all-namespaces {kind}.{OLD_GROUP}"));
        (!objects.is_empty()).then_some(finding)
    }
}

fn is_set(value: &Value) -> bool {
    ![json!(null), json!(""), json!([]), json!({})].contains(value)
}

/// Each value at a key with dots and `*`, with its own key.
fn matches<'a>(values: &'a Value, pattern: &str) -> Vec<(String, &'a Value)> {
    let (first, rest) = pattern.split_once('.').unwrap_or((pattern, ""));
    let fields = values.as_object().into_iter().flatten();
    let fitting = fields.filter(|(name, _)| first == "*" || first == *name);
    let below = |(name, value): (&String, &'a Value)| match rest {
        "" => vec![(name.clone(), value)],
        _ => Vec::from_iter(
            matches(value, rest)
                .into_iter()
                .map(|(key, it)| (format!("{name}.{key}"), it)),
        ),
    };
    fitting.flat_map(below).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Distribution::{K3s, Rke2};

    #[test]
    fn a_value_is_a_risk_only_on_the_step_that_drops_it() {
        let redirect = "ports: {web: {redirectTo: {port: websecure}}}";
        for (distribution, from, to, values, expected) in [
            (K3s, 27, 34, redirect, "ports.web.redirectTo"),
            (K3s, 34, 37, redirect, ""),
            (
                K3s,
                27,
                34,
                "ports: {web: {forwardedHeaders: {trustedIPs: [a]}}}",
                "",
            ),
            (K3s, 27, 34, "certResolvers: {}", ""),
            (K3s, 27, 34, "image: {tag: v2.11.2}", "image.tag"),
            (K3s, 27, 34, "image: {tag: 3.3.5}", ""),
            (K3s, 39, 40, "image: {tag: 3.3.5}", "image.tag"),
            (
                K3s,
                37,
                39,
                "ports: {websecure: {tls: {enabled: true}}}",
                "",
            ),
            (
                K3s,
                37,
                39,
                "ports: {websecure: {tls: {certResolver: a}}}",
                "ports.websecure.tls",
            ),
            (K3s, 39, 40, "service: {type: LoadBalancer}", ""),
            (K3s, 39, 40, "service: {type: ClusterIP}", "service.type"),
            (
                Rke2,
                39,
                40,
                "providers: {kubernetesIngressNginx: {enabled: true}}",
                "providers.kubernetesIngressNginx",
            ),
            (
                Rke2,
                39,
                40,
                "providers: {kubernetesIngressNGINX: {enabled: true}}",
                "",
            ),
        ] {
            let config = ChartConfig {
                spec: json!({"valuesContent": values}),
                ..ChartConfig::default()
            };
            let found = Step {
                distribution,
                from,
                to,
            }
            .values(&config)
            .findings;
            let subjects = String::from_iter(found.into_iter().map(|it| it.subject));
            assert_eq!(subjects, expected, "{values} from {from} to {to}");
        }
    }
}
