//! Stores the team, template and trust of each passport that has any.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use procura_engine::{Provenance, TeamRef, TemplateRef};
use uuid::Uuid;

use super::batch::power_of_two_chunks;
use super::columns::{signed, unsigned};
use super::connection::Connection;
use super::query::Query;
use super::row::row_struct;

pub(super) async fn insert(db: &mut Connection, provenance: &Provenance, index: u64) -> Result<()> {
    if *provenance == Provenance::default() {
        return Ok(());
    }
    let Provenance { team, template, trust } = provenance;
    Query::new(
        "INSERT INTO provenance (idx, team, team_name, template, template_version, trust) VALUES ($1, $2, $3, $4, $5, $6)",
    )
    .bind(signed(index))
    .bind(provenance.team_id())
    .bind(team.as_ref().map(|team| team.name.as_str()))
    .bind(template.as_ref().map(|template| template.name.as_str()))
    .bind(template.as_ref().map(|template| signed(template.version)))
    .bind(trust.as_ref().map(|trust| trust.as_str()))
    .execute(db)
    .await
}

row_struct! {
    pub(super) struct ProvenanceColumns {
        team: Option<Uuid>,
        team_name: Option<String>,
        template: Option<String>,
        template_version: Option<i64>,
        trust: Option<String>,
    }
}

impl ProvenanceColumns {
    pub fn into_provenance(self) -> Result<Provenance> {
        let mut provenance = Provenance::default();
        if let Some((id, name)) = self.team.zip(self.team_name) {
            provenance.team = Some(TeamRef { id, name: name.try_into()? });
        }
        if let Some((name, version)) = self.template.zip(self.template_version) {
            provenance.template =
                Some(TemplateRef { name: name.try_into()?, version: unsigned(version)? });
        }
        provenance.trust = self.trust.map(TryInto::try_into).transpose()?;
        Ok(provenance)
    }
}

/// Says who holds a passport.
pub(super) struct PassportHolder {
    /// Gives the index of the entry that issued it.
    pub index: u64,
    pub agent: String,
    pub team: Option<Uuid>,
}

pub(super) async fn holders(
    db: &mut Connection,
    passports: BTreeSet<Uuid>,
) -> Result<HashMap<Uuid, PassportHolder>> {
    let mut all = HashMap::new();
    for chunk in power_of_two_chunks(&Vec::from_iter(passports)) {
        let mut query = Query::new(
            "SELECT id, idx, agent, (SELECT team FROM provenance WHERE provenance.idx = passports.idx)
             FROM passports WHERE id",
        );
        query.push_in(chunk.iter().copied());
        for (id, index, agent, team) in query.all::<(Uuid, i64, String, Option<Uuid>)>(db).await? {
            all.insert(id, PassportHolder { index: unsigned(index)?, agent, team });
        }
    }
    Ok(all)
}
