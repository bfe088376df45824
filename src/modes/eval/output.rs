//! `-o`: a record for each row, variant and repeat, with its value and its score.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::report::Findings;
use super::scoring::Scorer;
use crate::data::error::{Error, Kind, Result};
use crate::modes::batch::{Collected, Draft, Output, Record, Target, Writing};
use crate::table::read::{Layout, Source};
use crate::terminal::Terminal;

const OUTPUTS_REMEMBERED: usize = 100;

pub struct RowsFile {
    target: Target,
    layout: Layout,
    terminal: Arc<Terminal>,
}

impl RowsFile {
    /// Fails unless the file could be written.
    pub async fn new(
        path: &Path,
        source: &Source,
        layout: Layout,
        terminal: &Arc<Terminal>,
    ) -> Result<Self> {
        let target = Target::new(Some(path), &Writing::default())?;
        target.refuse_to_overwrite(source)?;
        if !target.is_replaced() {
            return Err(Error::new(
                Kind::Usage,
                "an eval's -o takes a file, and stdout has its report",
            ));
        }
        let file = Self {
            target,
            layout,
            terminal: Arc::clone(terminal),
        };
        file.draft(Vec::new()).await?;
        Ok(file)
    }

    /// Refuses to replace a file whose hash is not among the eval's own `outputs`.
    pub async fn check(&self, outputs: &[String]) -> Result<()> {
        if self
            .target
            .existing_hash()
            .await?
            .is_none_or(|hash| outputs.contains(&hash))
        {
            return Ok(());
        }
        let message = format!(
            "{} exists, and is not as this eval wrote it",
            self.target.name()
        );
        Err(Error::new(Kind::Usage, message).with_hint("move it away, or give another -o"))
    }

    /// Adds the file to the `outputs` of `findings`, which are to be stored before it is published.
    pub async fn write(
        &self,
        findings: &mut Findings,
        results: &[Collected],
        scorer: &Scorer,
    ) -> Result<Option<Draft>> {
        self.check(&findings.outputs).await?;
        let (repeats, mut records) = (findings.report.repeat as usize, Vec::new());
        for row in 0..findings.rows.len() {
            for (at, result) in results.iter().enumerate() {
                let record = &result.records[row];
                let mut fields = json!({ "variant": findings.report.variants[at / repeats].name });
                if repeats > 1 {
                    fields["repeat"] = (at % repeats + 1).into();
                }
                let score = scorer.score(record)?;
                fields["value"] = record.value.clone();
                fields["score"] = score.overall.into();
                for (name, metric) in score.metrics {
                    fields[format!("score_{name}")] = metric.into();
                }
                records.push(Record {
                    place: Some(records.len() as u64 + 1),
                    value: fields,
                    details: None,
                    ..record.clone()
                });
            }
        }
        let draft = self.draft(records).await?;
        if let Some(Draft { hash, .. }) = &draft {
            findings.outputs.retain(|known| known != hash);
            findings.outputs.insert(0, hash.clone());
            findings.outputs.truncate(OUTPUTS_REMEMBERED);
        }
        Ok(draft)
    }

    async fn draft(&self, records: Vec<Record>) -> Result<Option<Draft>> {
        let (sender, output) = Output::start(
            &self.target,
            &self.layout,
            &Writing::default(),
            &self.terminal,
        )?;
        for record in records {
            // The writer has failed, and `finish` says why.
            if sender.send(record).await.is_err() {
                break;
            }
        }
        drop(sender);
        output.finish().await
    }
}
