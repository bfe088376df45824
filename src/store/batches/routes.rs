//! Who has made a batch's decisions under `--cheap`.

use std::collections::BTreeMap;

use crate::data::error::Result;
use crate::store::{JobId, Store, unpack};

#[derive(Default)]
pub struct RouteCounts {
    pub all: u64,
    pub cheap: u64,
}

impl Store {
    /// By round, the decisions that the latest attempts of the batch's present rows have made.
    pub async fn routes(&self, job: JobId) -> Result<BTreeMap<Option<usize>, RouteCounts>> {
        self.with(move |connection| {
            let sql = "SELECT result FROM batch_rows JOIN runs ON runs.id = batch_rows.run
                           JOIN effects ON effects.run = runs.id AND seen = runs.attempt
                       WHERE batch_rows.job = ? AND kind = 'route' AND effects.state = 'done'";
            let (mut select, mut rounds) = (connection.prepare(sql)?, BTreeMap::new());
            for result in select.query_map([job], |row| row.get::<_, String>(0))? {
                let route = unpack(connection, &result?)?;
                let round = route["round"].as_u64().map(|round| round as usize);
                let counts: &mut RouteCounts = rounds.entry(round).or_default();
                counts.all += 1;
                counts.cheap += u64::from(route["is_cheap"] == true);
            }
            Ok(rounds)
        })
        .await
    }
}
