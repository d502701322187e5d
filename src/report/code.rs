//! The stable names of findings. Each has its paragraph in docs/codes.md.

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    ApiUnreachable,
    ApiNotReady,
    ApiThrottled,
    ApiTimeout,
    TlsUntrusted,
    Unauthenticated,
    RbacDenied,
    UnrecognizedAnswer,

    PolicyParamKindStale,
    PolicyParamKindMissing,
    PolicyParamNotSynced,
    PolicyParamMissing,
    PolicyParamCacheStuck,
    PolicyDenied,
    PolicyError,

    WebhookDenied,
    WebhookUnreachable,
    WebhookServiceMissing,
    WebhookUntrusted,
    WebhookSlow,

    PodSecurityDenied,
    QuotaDenied,
    QuotaNotReady,
    LimitRangeDenied,
    ServiceAccountMissing,
    NamespaceUnavailable,
    ObjectInvalid,
    ProbeKindMissing,

    JobUnschedulable,
    ControlPlaneNotReady,
    MirrorPodMissing,
    LeaderLeaseStale,
    VersionSkew,

    RestartWindow,
    RestartWindowBlocksStartup,
    WebhookNoEndpoints,
    WebhookGatesItself,
    WebhookGatesLeases,
    WebhookCaExpiring,

    PdbUnsatisfiable,
    PdbExhausted,
    PdbOverlap,
    PdbOperatorHeld,
    EvictionDenied,
    DrainRemovesWebhook,
    DrainMayTimeOut,
    DrainRefused,
    PodStuckTerminating,
    NodeMissing,

    PlanTaintNotTolerated,
    PlanStalled,

    EvictionNotTried,
}

impl Code {
    pub(crate) fn docs(self) -> String {
        format!("docs/codes.md#{self}")
    }

    /// A policy's or webhook's own verdict, which may depend on who asks.
    pub(crate) fn is_plain_denial(self) -> bool {
        matches!(
            self,
            Self::PolicyDenied | Self::PolicyError | Self::WebhookDenied
        )
    }

    /// A verdict on the object sent, where an outage would refuse any object.
    pub(crate) fn is_about_the_object(self) -> bool {
        self.is_plain_denial()
            || matches!(
                self,
                Self::PodSecurityDenied
                    | Self::QuotaDenied
                    | Self::LimitRangeDenied
                    | Self::ObjectInvalid
            )
    }
}
