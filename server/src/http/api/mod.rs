//! The JSON API. Each handler reads its request, calls one operation of the service, and answers.
//!
//! A handler whose operation needs a permission requires it before it parses the body, so that a
//! caller without it gets a 403 whatever it sent. The operation requires it again.

mod approvals;
mod checks;
mod configuration;
mod entries;
mod exports;
mod log;
mod passports;
mod policy;
mod principals;
mod questions;
mod standing_approvals;
mod status;
mod stream;
mod suspensions;
mod teams;
mod templates;
mod trusts;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(super) use self::checks::authorize;
use super::AppState;

pub(super) fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(checks::authorize))
        .routes(routes!(checks::redeem))
        .routes(routes!(checks::find_prospects))
        .routes(routes!(checks::get_file_rules))
        .routes(routes!(checks::get_host_rules))
        .routes(routes!(checks::report_outcome))
        .routes(routes!(approvals::list_approvals))
        .routes(routes!(approvals::get_approval))
        .routes(routes!(approvals::approve))
        .routes(routes!(approvals::reject))
        .routes(routes!(
            standing_approvals::create_standing_approval,
            standing_approvals::list_standing_approvals
        ))
        .routes(routes!(standing_approvals::get_standing_approval))
        .routes(routes!(standing_approvals::revoke_standing_approval))
        .routes(routes!(passports::issue_passport, passports::list_passports))
        .routes(routes!(passports::get_passport))
        .routes(routes!(passports::renew_passport))
        .routes(routes!(passports::revoke_passport))
        .routes(routes!(principals::create_principal, principals::list_principals))
        .routes(routes!(principals::get_principal, principals::update_principal))
        .routes(routes!(principals::replace_key))
        .routes(routes!(principals::create_sign_in_link))
        .routes(routes!(principals::get_provider))
        .routes(routes!(policy::get_policy, policy::set_policy))
        .routes(routes!(teams::get_default_ceiling, teams::set_default_ceiling))
        .routes(routes!(teams::list_teams))
        .routes(routes!(teams::get_team, teams::put_team, teams::delete_team))
        .routes(routes!(teams::list_members))
        .routes(routes!(teams::get_member, teams::put_member, teams::remove_member))
        .routes(routes!(suspensions::create_suspension, suspensions::list_suspensions))
        .routes(routes!(suspensions::get_suspension))
        .routes(routes!(suspensions::lift_suspension))
        .routes(routes!(suspensions::preview_offboarding, suspensions::offboard))
        .routes(routes!(templates::list_templates))
        .routes(routes!(
            templates::get_template,
            templates::set_template,
            templates::delete_template
        ))
        .routes(routes!(trusts::list_trusts))
        .routes(routes!(trusts::get_trust, trusts::set_trust, trusts::delete_trust))
        .routes(routes!(trusts::test_trust))
        .routes(routes!(configuration::export_configuration))
        .routes(routes!(configuration::apply_configuration))
        .routes(routes!(entries::list_entries))
        .routes(routes!(entries::get_entry))
        .routes(routes!(entries::get_proof))
        .routes(routes!(entries::summarise))
        .routes(routes!(entries::explain_entry))
        .routes(routes!(entries::trace))
        .routes(routes!(questions::list_sessions))
        .routes(routes!(questions::get_session))
        .routes(routes!(questions::list_access))
        .routes(routes!(questions::list_unused))
        .routes(routes!(questions::list_policy_changes))
        .routes(routes!(entries::erase))
        .routes(routes!(exports::export))
        .routes(routes!(exports::get_manifest))
        .routes(routes!(stream::follow))
        .routes(routes!(log::get_checkpoint))
        .routes(routes!(log::get_consistency))
        .routes(routes!(log::get_keys))
        .routes(routes!(log::get_tile))
        .routes(routes!(status::health))
        .routes(routes!(status::readiness))
        .routes(routes!(status::metrics))
        .routes(routes!(status::jwks))
}
