//! The reads that tell apart what a refusal words alike.

use futures_util::future::join;
use k8s_openapi::api::core::v1::{LimitRange, Namespace, ServiceAccount};

use super::{
    Sender,
    cause::{BuiltInFault, Cause, PolicyFault, PolicyRefusal, Refused},
    cause_of,
    diagnosis::Facts,
    policy, timeout, webhook,
};
use crate::{
    cluster::{Query, Snapshot},
    model::{
        Attributes, Binding, Fact, Failure, Namespaces, Object, ParamRef, Partial, Phase, Policy,
        Reach, Target, Webhook, Write, selector,
    },
};

/// What stands behind a webhook.
pub async fn behind(snapshot: &Snapshot<'_>, webhook: Webhook) -> webhook::Facts {
    let mut facts = webhook::Facts::default();
    if let Some(service) = &webhook.client_config.service {
        let backends = snapshot.backends(service).await;
        if backends.are_starting() {
            let pods = snapshot.pods_behind(&backends).await.found_or_default();
            facts.failing_for = pods
                .iter()
                .filter_map(|pod| pod.failing_for(snapshot.now()))
                .min();
        }
        facts.backends = Some(backends);
    }
    facts.found = Some(webhook);
    facts
}

impl Sender<'_> {
    pub(super) async fn follow_up(self, write: &Write, refused: &Refused) -> Facts {
        let (snapshot, mut facts) = (self.snapshot, Facts::default());
        let namespace = write.target.namespace.as_deref().unwrap_or_default();
        match &refused.cause {
            Cause::Timeout => {
                facts.timeout = self.of_timeout(write, &refused.failure).await;
                if let Some(Cause::WebhookFailed { hook, .. }) =
                    facts.timeout.unhurried.as_ref().and_then(cause_of)
                {
                    facts.webhook = self.of_failed_webhook(write, hook).await;
                }
            }
            Cause::Policy(refusal) => facts.policy = self.of_policy(refusal, namespace).await,
            Cause::WebhookDenied { hook, .. } => {
                facts.webhook.found = self.named_webhook(write, hook).await
            }
            Cause::WebhookFailed { hook, .. } => {
                facts.webhook = self.of_failed_webhook(write, hook).await
            }
            Cause::BuiltIn(BuiltInFault::LimitRange) => {
                let ranges = Target::of::<LimitRange>().within(namespace);
                facts.limit_ranges = snapshot.names(ranges).await;
            }
            Cause::NamespaceUnavailable { name } => {
                let namespace = Target::of::<Namespace>().named(name);
                facts.missed = Some(snapshot.metadata(&namespace).await);
            }
            Cause::ServiceAccountMissing { namespace, name } => {
                let account = Target::of::<ServiceAccount>().within(namespace).named(name);
                facts.missed = Some(snapshot.metadata(&account).await);
            }
            Cause::Invalid { .. } => facts.mutators = self.mutators(write).await,
            _ => {}
        }
        facts
    }

    async fn namespace_of(self, target: &Target) -> Namespaces {
        let names = target.namespace.as_deref().into_iter().collect();
        self.snapshot.namespaces(&names).await.found_or_default()
    }

    /// The webhooks that a request meets, or may meet.
    pub(super) async fn reached(self, request: Attributes) -> Fact<Vec<(Webhook, Reach)>> {
        let (webhooks, namespaces) =
            join(self.snapshot.webhooks(), self.namespace_of(&request.target)).await;
        let all = webhooks.found().into_iter().flat_map(|all| all.iter());
        let in_doubt = all.filter(|it| {
            request.user.is_none() && it.reach(&request, &namespaces) == Reach::Unknown
        });
        let caller = self.caller(in_doubt).await;
        let request = request.run_by(&caller);
        let reached = |webhook: &Webhook| {
            let reach = webhook.reach(&request, &namespaces);
            (reach != Reach::Exempt).then(|| (webhook.clone(), reach))
        };
        webhooks.map(|all| all.iter().filter_map(reached).collect())
    }

    /// The webhooks that our dry run of `write` may have met.
    pub(super) async fn webhooks_on(self, write: &Write) -> Fact<Vec<Webhook>> {
        let reached = Box::pin(self.reached(Attributes::from(write).as_dry_run())).await;
        reached.map(|all| all.into_iter().map(|(webhook, _)| webhook).collect())
    }

    /// Hooks in different configurations may share a name, so one that covers the write comes first.
    async fn named_webhook(self, write: &Write, hook: &str) -> Option<Webhook> {
        let all = self.snapshot.webhooks().await.into_found()?;
        let namesakes: Vec<_> = all.iter().filter(|webhook| webhook.name == hook).collect();
        if namesakes.len() > 1
            && let Fact::Found(covering) = self.webhooks_on(write).await
            && let Some(webhook) = covering.into_iter().find(|webhook| webhook.name == hook)
        {
            return Some(webhook);
        }
        namesakes.first().copied().cloned()
    }

    async fn of_failed_webhook(self, write: &Write, hook: &str) -> webhook::Facts {
        match self.named_webhook(write, hook).await {
            Some(webhook) => behind(self.snapshot, webhook).await,
            None => webhook::Facts::default(),
        }
    }

    async fn of_timeout(self, write: &Write, failure: &Failure) -> timeout::Facts {
        let mut facts = timeout::Facts::default();
        if !timeout::is_long_enough(write, failure) {
            return facts;
        }
        facts.unready = self.server.ready().await.err();
        if facts.unready.is_none() {
            facts.covering = self.webhooks_on(write).await.into_found();
            if timeout::is_worth_more_time(write, failure, facts.covering.as_deref()) {
                let mut unhurried = write.clone();
                unhurried.timeout = None;
                facts.unhurried = Some(self.send(&unhurried).await);
            }
        }
        facts
    }

    async fn mutators(self, write: &Write) -> Vec<Object> {
        let webhooks = self.webhooks_on(write).await.found_or_default();
        let policies = self
            .snapshot
            .policy_objects::<Policy>(Phase::Mutating, "admissionpolicies")
            .await;
        let (policies, namespaces) = (
            policies.found_or_default(),
            self.namespace_of(&write.target).await,
        );
        let webhooks = webhooks
            .iter()
            .filter(|webhook| webhook.phase == Phase::Mutating);
        let request = Attributes::from(write).as_dry_run();
        let policies =
            (policies.iter()).filter(|it| it.spec.reach(&request, &namespaces) != Reach::Exempt);
        let policies = policies.map(|policy| Phase::Mutating.policy(&policy.metadata.name));
        webhooks.map(Webhook::object).chain(policies).collect()
    }

    /// `namespace` is the refused request's, where a parameter that names none is looked for.
    async fn of_policy(self, refusal: &PolicyRefusal, namespace: &str) -> policy::Facts {
        let (snapshot, phase, mut facts) = (self.snapshot, refusal.phase, policy::Facts::default());
        if !matches!(refusal.fault, PolicyFault::KindUnresolved(_)) {
            facts.policy = Some(
                snapshot
                    .policy_object(phase, "admissionpolicies", &refusal.policy)
                    .await,
            );
        }
        let about_params = !matches!(refusal.fault, PolicyFault::Denied | PolicyFault::Error);
        let Some(kind) = facts.param_kind(refusal).filter(|_| about_params).cloned() else {
            return facts;
        };
        let served = self.server.resource(&kind.api_version, &kind.kind).await;
        if let (Fact::Found(resource), Some(binding)) = (&served, &refusal.binding)
            && let Fact::Found(Binding { spec }) = snapshot
                .policy_object(phase, "admissionpolicybindings", binding)
                .await
            && let Some(reference) = &spec.param_ref
        {
            let scope = reference
                .namespace
                .as_deref()
                .filter(|own| !own.is_empty())
                .unwrap_or(namespace);
            let target = Target {
                namespace: (resource.namespaced && !scope.is_empty()).then(|| scope.to_owned()),
                ..Target::new(&kind.api_version, &resource.name)
            };
            facts.params = Some(self.params(&kind.kind, target, reference).await);
        }
        facts.kind = Some(served);
        facts
    }

    async fn params(self, kind: &str, target: Target, reference: &ParamRef) -> (String, Fact<()>) {
        if let Some(name) = reference.name.as_ref().filter(|name| !name.is_empty()) {
            let object = Object {
                namespace: target.namespace.clone(),
                ..Object::global(kind, name)
            };
            return (
                object.to_string(),
                self.snapshot.metadata(&target.named(name)).await.map(drop),
            );
        }
        let selector = selector::or_everything(reference.selector.as_ref());
        let query = Query {
            first: Some(1),
            ..Query::labelled(&selector).metadata_only()
        };
        let any = self.snapshot.list::<Partial>(&target, &query).await;
        (
            format!("{kind} that matches \"{selector}\""),
            any.and_then(|found| found.first().map(drop)),
        )
    }
}
