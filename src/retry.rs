//! The one retry policy: pauses that double, from a first to a longest that suit what is being waited for.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};

#[derive(Clone, Copy)]
pub struct Policy {
    first: Duration,
    longest: Duration,
    /// The sum of pauses after which it gives up.
    patience: Option<Duration>,
}

/// For a server or process that is away, and needed as soon as it is back.
pub const RECONNECT: Policy = Policy::new(250, 10_000);
/// For something that is under way, such as a task.
pub const POLL: Policy = Policy::new(20, 2_000);
/// For a fault that usually needs a person, and may also end by itself.
pub const SLOW: Policy = Policy::new(30_000, 960_000);

impl Policy {
    const fn new(first_ms: u64, longest_ms: u64) -> Self {
        Self {
            first: Duration::from_millis(first_ms),
            longest: Duration::from_millis(longest_ms),
            patience: None,
        }
    }

    pub const fn for_at_most(self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self }
    }

    pub const fn at_least_every(self, longest: Duration) -> Self {
        Self { longest, ..self }
    }

    pub fn pauses(self) -> impl Iterator<Item = Duration> + Send + Sync + Unpin {
        let pauses = ExponentialBuilder::new().with_min_delay(self.first).with_max_delay(self.longest);
        pauses.without_max_times().with_total_delay(self.patience).build()
    }

    /// Repeats `attempt` while it fails with an error that `may_pass`.
    pub async fn run<T, E, F>(
        self,
        attempt: impl FnMut() -> F,
        may_pass: impl FnMut(&E) -> bool,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        attempt.retry(self.pauses()).sleep(tokio::time::sleep).when(may_pass).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_longest_and_end_with_the_patience() {
        let policy = RECONNECT.at_least_every(Duration::from_secs(1)).for_at_most(Duration::from_secs(3));
        assert_eq!(Vec::from_iter(policy.pauses().map(|pause| pause.as_millis())), [250, 500, 1000, 1000]);
    }
}
