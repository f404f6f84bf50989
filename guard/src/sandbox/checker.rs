//! What a sandbox asks of the service.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use procura_client::{AuthorizeRequest, Client, Decision, Error, Json, Prospect};

use crate::gate::Checked;

const CHECKS_AT_ONCE: usize = 16;
const BETWEEN_LOOKS: Duration = Duration::from_millis(400);
/// Long enough for the service to restart.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const PAUSE_WHEN_LIMITED: Duration = Duration::from_millis(200);
const LONGEST_LIMITED: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Checker {
    pub client: Client,
    /// Reported with every check.
    pub state: BTreeMap<String, String>,
    /// How long to wait for a human's answer.
    pub wait: Duration,
}

impl Checker {
    pub async fn check(&self, mut requests: Vec<AuthorizeRequest>) -> Result<Checked> {
        for request in &mut requests {
            request.state.clone_from(&self.state);
            request.context = Some(Json::object([("harness", "procura run".into())]));
        }
        let checks = stream::iter(requests.clone()).map(|request| async move {
            self.patiently(&request).await.map(|decision| (request, decision))
        });
        let mut checked = Checked { items: checks.buffered(CHECKS_AT_ONCE).try_collect().await? };
        if checked.is_held() {
            let answered = checked.wait(&self.client, self.wait).await?;
            checked.present(&self.client, &answered, requests).await?;
        }
        Ok(checked)
    }

    /// A build changes more files than may be checked in a second.
    async fn patiently(&self, request: &AuthorizeRequest) -> Result<Decision, Error> {
        let start = Instant::now();
        loop {
            match self.client.authorize(request).await {
                Err(error)
                    if error.code() == Some("rate_limited")
                        && start.elapsed() < LONGEST_LIMITED =>
                {
                    tokio::time::sleep(PAUSE_WHEN_LIMITED).await
                }
                answer => return answer,
            }
        }
    }

    /// Returns, with the cause, once the passport has ended or can no longer be vouched for.
    pub(super) async fn lapse(&self) -> String {
        let (client, mut vouched_at) =
            (self.client.clone().with_timeout(LONGEST_SILENCE / 2), Instant::now());
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            match client.prospects(&[Prospect::new("shell.exec")]).await {
                // The limit is met only by a passport that stands.
                Err(error) if error.code() != Some("rate_limited") => match error {
                    Error::Problem(problem) if problem.status < 500 => return problem.detail,
                    _ if vouched_at.elapsed() > LONGEST_SILENCE => return error.to_string(),
                    _ => {}
                },
                _ => vouched_at = Instant::now(),
            }
        }
    }
}
