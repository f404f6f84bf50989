//! Says which lane of admission a request belongs to, by its route.

use axum::http::Method;

use crate::service::admission::Lane;

/// Returns the lane of a request whose body is small.
pub(super) fn lane_of(method: &Method, route: &str, query: Option<&str>) -> Lane {
    let is_waiting = || {
        let mut pairs = url::form_urlencoded::parse(query.unwrap_or_default().as_bytes());
        pairs.any(|(name, _)| name == "wait")
    };
    match route {
        "/v1/authorize"
        | "/v1/permits/redeem"
        | "/v1/forward-auth"
        | "/access/v1/evaluation"
        | "/access/v1/evaluations"
        | "/api/verify/policy/{pack}" => Lane::Check,
        _ if takes_authority_away(method, route) => Lane::Urgent,
        _ if method != Method::GET && method != Method::HEAD => Lane::Other,
        "/v1/stream" => Lane::Waiting,
        "/v1/approvals" | "/v1/approvals/{id}" if is_waiting() => Lane::Waiting,
        // Guards and open pages ask these all the time, and each reads a few rows.
        "/v1/approvals/{id}"
        | "/v1/passports/{id}"
        | "/v1/principals/{id}"
        | "/v1/file-rules"
        | "/v1/host-rules"
        | "/approvals/pending" => Lane::Other,
        _ if is_public(route) => Lane::Other,
        _ => Lane::Query,
    }
}

/// Says whether a request has room of its own on the connections past the limit.
pub(super) fn is_urgent(method: &Method, route: &str) -> bool {
    takes_authority_away(method, route)
        || (method == Method::GET && matches!(route, "/healthz" | "/readyz" | "/metrics"))
}

/// Says whether a route's body is JSON, and not a form.
pub(super) fn takes_json(route: &str) -> bool {
    ["/v1/", "/access/", "/api/"].iter().any(|start| route.starts_with(start))
}

fn is_public(route: &str) -> bool {
    let starts = ["/log/", "/.well-known/", "/assets/", "/docs", "/sign-in", "/metrics", "/readyz"];
    starts.iter().any(|start| route.starts_with(start))
}

fn takes_authority_away(method: &Method, route: &str) -> bool {
    match *method {
        Method::POST => matches!(
            route,
            "/passports/{id}/revoke"
                | "/v1/passports/{id}/revoke"
                | "/standing-approvals/{id}/revoke"
                | "/v1/standing-approvals/{id}/revoke"
                | "/oauth/revoke"
                | "/suspensions"
                | "/v1/suspensions"
                | "/people/{id}/offboard"
                | "/people/{id}/key"
                | "/teams/{name}/members/{principal}/remove"
                | "/teams/{name}/delete"
                | "/trusts/{name}/delete"
                | "/v1/principals/{id}/offboard"
                | "/v1/principals/{id}/key"
                | "/v1/approvals/{id}/reject"
        ),
        Method::PUT | Method::PATCH => matches!(
            route,
            "/v1/policy"
                | "/v1/default-ceiling"
                | "/v1/teams/{name}"
                | "/v1/teams/{name}/members/{principal}"
                | "/v1/principals/{id}"
        ),
        Method::DELETE => route.starts_with("/v1/teams/") || route == "/v1/trusts/{name}",
        _ => false,
    }
}
