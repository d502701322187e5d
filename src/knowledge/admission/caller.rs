//! Who we are to a server, for the `matchConditions` that ask.

use std::time::Duration;

use serde_json::json;

use super::Sender;
use crate::model::{Known, Target, Verb, Webhook, Write};

/// A webhook that hangs may be on the way of this request too.
const PATIENCE: Duration = Duration::from_secs(2);

impl Sender<'_> {
    /// Our `request.userInfo`. The server is asked only if one of `webhooks` may care.
    pub async fn caller<'w>(self, webhooks: impl IntoIterator<Item = &'w Webhook>) -> Known {
        let cares = |it: &Webhook| it.match_conditions.mention("userInfo");
        if !webhooks.into_iter().any(cares) {
            return Known::default();
        }
        let key = format!("the caller on {}", self.server.url);
        Box::pin(self.snapshot.once(key, self.review())).await
    }

    async fn review(self) -> Known {
        const API: &str = "authentication.k8s.io/v1";
        let target = Target::new(API, "selfsubjectreviews");
        let body = json!({"apiVersion": API, "kind": "SelfSubjectReview"});
        let review = Write {
            timeout: Some(PATIENCE),
            wants_object: true,
            wants_warnings: false,
            ..Write::new("a review of the caller", Verb::Create, target, body)
        };
        let answer = self.server.dry_run(&review).await;
        let object = answer.map(|it| it.object).unwrap_or_default();
        let field = |name| {
            let value = object["status"]["userInfo"].get(name);
            (name, value.cloned().map(Known::Whole))
        };
        Known::partly(["username", "groups"].map(field))
    }
}
