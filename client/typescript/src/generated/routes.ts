// `npm run generate` writes this file from the OpenAPI document.

import type { CallOptions, ConditionalOptions, IdempotentOptions, Tagged } from "../options.js";
import type { Transport } from "../transport.js";
import type * as api from "./types.js";

/** Has a method for each route that needs no more than the document says. */
export abstract class Routes {
  readonly #transport: Transport;

  protected constructor(transport: Transport) {
    this.#transport = transport;
  }

  /**
   * The decision point's metadata (AuthZEN)
   *
   * `GET /.well-known/authzen-configuration`
   */
  authzenMetadata(options?: CallOptions): Promise<Record<string, unknown>> {
    return this.#transport.json(
      { method: "GET", path: "/.well-known/authzen-configuration" },
      "object",
      options,
    );
  }

  /**
   * The keys of passports and receipts
   *
   * `GET /.well-known/jwks.json`
   */
  jwks(options?: CallOptions): Promise<Record<string, unknown>> {
    return this.#transport.json(
      { method: "GET", path: "/.well-known/jwks.json" },
      "object",
      options,
    );
  }

  /**
   * The keys of Open Agent Passport decisions
   *
   * `GET /.well-known/oap/jwks.json`
   */
  oapKeys(options?: CallOptions): Promise<Record<string, unknown>> {
    return this.#transport.json(
      { method: "GET", path: "/.well-known/oap/jwks.json" },
      "object",
      options,
    );
  }

  /**
   * The authorization server's metadata (OAuth)
   *
   * `GET /.well-known/oauth-authorization-server`
   */
  oauthMetadata(options?: CallOptions): Promise<Record<string, unknown>> {
    return this.#transport.json(
      { method: "GET", path: "/.well-known/oauth-authorization-server" },
      "object",
      options,
    );
  }

  /**
   * Evaluate a request (AuthZEN)
   *
   * Needs `service`. A subject of type `passport` is a passport's id, and one of type `user` a
   * principal's name. The resource becomes the arguments. It is charged and recorded like any check.
   *
   * `POST /access/v1/evaluation`
   */
  evaluate(body: Record<string, unknown>, options?: CallOptions): Promise<Record<string, unknown>> {
    return this.#transport.json(
      { method: "POST", path: "/access/v1/evaluation", body },
      "object",
      options,
    );
  }

  /**
   * Evaluate several requests (AuthZEN)
   *
   * Up to 256, in order. `subject`, `action`, `resource` and `context` are defaults for the items of
   * `evaluations`.
   *
   * `POST /access/v1/evaluations`
   */
  evaluateBatch(
    body: Record<string, unknown>,
    options?: CallOptions,
  ): Promise<Record<string, unknown>> {
    return this.#transport.json(
      { method: "POST", path: "/access/v1/evaluations", body },
      "object",
      options,
    );
  }

  /**
   * Verify an action (Open Agent Passport)
   *
   * `context.agent_id` is a passport's id. Call it as a `service`, or with that passport. A
   * `passport` or `policy` in the body is never used. Whatever cannot be allowed is a 200 with
   * `allow` false, since clients can be set to go on after an error. An idempotency key, in the
   * context or else in the header, gets one allow: a repeat is `oap.idempotency_conflict`.
   *
   * `POST /api/verify/policy/{pack}`
   */
  verifyOapPolicy(
    pack: string,
    body: Record<string, unknown>,
    options?: IdempotentOptions,
  ): Promise<Record<string, unknown>> {
    return this.#transport.json(
      {
        method: "POST",
        path: "/api/verify/policy/{pack}",
        params: { pack },
        body,
        header: "idempotency-key",
        isRepeatable: false,
      },
      "object",
      options,
    );
  }

  /**
   * Whether the process is alive
   *
   * `GET /healthz`
   */
  health(options?: CallOptions): Promise<string> {
    return this.#transport.text({ method: "GET", path: "/healthz" }, options);
  }

  /**
   * The latest checkpoint
   *
   * It covers each entry within two seconds.
   *
   * `GET /log/checkpoint`
   */
  getCheckpoint(options?: CallOptions): Promise<string> {
    return this.#transport.text({ method: "GET", path: "/log/checkpoint" }, options);
  }

  /**
   * Prove that the log only grew
   *
   * `GET /log/consistency`
   */
  getConsistencyProof(
    query: api.GetConsistencyProofQuery,
    options?: CallOptions,
  ): Promise<api.ConsistencyProof> {
    return this.#transport.json(
      { method: "GET", path: "/log/consistency", query },
      "ConsistencyProof",
      options,
    );
  }

  /**
   * The log's key, and its rotations
   *
   * `GET /log/keys`
   */
  getLogKeys(options?: CallOptions): Promise<api.LogKeys> {
    return this.#transport.json({ method: "GET", path: "/log/keys" }, "LogKeys", options);
  }

  /**
   * A tile of hashes, or a bundle of entries
   *
   * `LEVEL/INDEX[.p/WIDTH]` is a tile and is public. `entries/INDEX[.p/WIDTH]` is a bundle and needs `auditor`.
   *
   * `GET /log/tile/{path}`
   */
  getTile(path: string, options?: CallOptions): Promise<Uint8Array> {
    return this.#transport.bytes(
      { method: "GET", path: "/log/tile/{path}", params: { path } },
      options,
    );
  }

  /**
   * Metrics for Prometheus
   *
   * `GET /metrics`
   */
  metrics(options?: CallOptions): Promise<string> {
    return this.#transport.text({ method: "GET", path: "/metrics" }, options);
  }

  /**
   * Introspect a passport (OAuth)
   *
   * For a `service`, an `auditor`, or the passport's own human. To anyone else it is not `active`.
   *
   * `POST /oauth/introspect`
   */
  introspect(
    form: Record<string, string>,
    options?: CallOptions,
  ): Promise<Record<string, unknown>> {
    return this.#transport.json(
      { method: "POST", path: "/oauth/introspect", form },
      "object",
      options,
    );
  }

  /**
   * Revoke a passport (OAuth)
   *
   * Its descendants fall with it. A bound passport needs a proof, unless the client is its human or
   * an `admin`. An unknown token is a 200 too.
   *
   * `POST /oauth/revoke`
   */
  revokeToken(form: Record<string, string>, options?: CallOptions): Promise<void> {
    return this.#transport.nothing({ method: "POST", path: "/oauth/revoke", form }, options);
  }

  /**
   * Exchange a token (OAuth)
   *
   * A passport as `subject_token` delegates, and a human's token issues a root passport.
   * `authorization_details` holds one object of type `procura_scope`, with `agent`, `scope` and any
   * other field of `POST /v1/passports`. A `DPoP` header binds the new passport to its key.
   *
   * With `trust`, the `subject_token` is a workload's own, and that trust sets the passport's terms.
   *
   * `POST /oauth/token`
   */
  exchangeToken(
    form: Record<string, string>,
    options?: CallOptions,
  ): Promise<Record<string, unknown>> {
    return this.#transport.json({ method: "POST", path: "/oauth/token", form }, "object", options);
  }

  /**
   * Whether it can record
   *
   * 503 while commits or checkpoints are failing or stuck, and once it is stopping.
   *
   * `GET /readyz`
   */
  readiness(options?: CallOptions): Promise<string> {
    return this.#transport.text({ method: "GET", path: "/readyz" }, options);
  }

  /**
   * List who had access
   *
   * Each passport that would have got `allow` or `ask`, under the policy, ceilings, suspensions,
   * revocations and standing approvals of that time. It covers the passports that the caller may read.
   *
   * `GET /v1/access`
   */
  listAccess(query: api.ListAccessQuery, options?: CallOptions): Promise<api.AccessPage> {
    return this.#transport.json(
      { method: "GET", path: "/v1/access", query },
      "AccessPage",
      options,
    );
  }

  /**
   * List approvals
   *
   * Oldest first. A principal sees those of its own passports, an `approver` also those that the
   * policy or a ceiling raised, a lead those that the team's ceiling raised, a `service` those that it
   * asked, an `auditor` all, and a passport its own.
   *
   * `GET /v1/approvals`
   */
  listApprovals(
    query: api.ListApprovalsQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.Approval, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/approvals", query },
      "Approval",
      options,
    );
  }

  /**
   * Inspect an approval, or wait for its answer
   *
   * `GET /v1/approvals/{id}`
   */
  getApproval(
    id: string,
    query: api.GetApprovalQuery = {},
    options?: CallOptions,
  ): Promise<api.Approval> {
    return this.#transport.json(
      { method: "GET", path: "/v1/approvals/{id}", params: { id }, query },
      "Approval",
      options,
    );
  }

  /**
   * Approve a request
   *
   * The human answers what their passports raised. What the policy or a ceiling raised needs an
   * `approver` or `admin` who is not that human, or for a team's ceiling one of its leads. Where both
   * asked, it stays `pending` until both agree.
   *
   * With `remember`, the passport's own human also gives a standing approval in its project. That is
   * refused with 422 unless the rules cover all that the root passport asks about this request.
   *
   * `POST /v1/approvals/{id}/approve`
   */
  approve(id: string, body: api.ApproveRequest = {}, options?: CallOptions): Promise<api.Approval> {
    return this.#transport.json(
      { method: "POST", path: "/v1/approvals/{id}/approve", params: { id }, body },
      "Approval",
      options,
    );
  }

  /**
   * Reject a request
   *
   * Open to all who could approve it, to its human and to an `admin`. It also withdraws an
   * approval that has not been used.
   *
   * `POST /v1/approvals/{id}/reject`
   */
  reject(id: string, body: api.AnswerRequest = {}, options?: CallOptions): Promise<api.Approval> {
    return this.#transport.json(
      { method: "POST", path: "/v1/approvals/{id}/reject", params: { id }, body },
      "Approval",
      options,
    );
  }

  /**
   * Export the configuration
   *
   * Needs `auditor`. Applying the answer changes nothing.
   *
   * `GET /v1/configuration`
   */
  exportConfiguration(options?: CallOptions): Promise<api.Configuration> {
    return this.#transport.json(
      { method: "GET", path: "/v1/configuration" },
      "Configuration",
      options,
    );
  }

  /**
   * Apply a configuration
   *
   * Needs `admin`, or `auditor` for a dry run. Each change is an entry, and all are made or none.
   * The body may hold 8 MiB. A problem's `place` says where in it the mistake is.
   *
   * `POST /v1/configuration/apply`
   */
  applyConfiguration(
    body: api.Configuration,
    query: api.ApplyConfigurationQuery = {},
    options?: CallOptions,
  ): Promise<api.ApplyReport> {
    return this.#transport.json(
      { method: "POST", path: "/v1/configuration/apply", body, query, isSlow: true },
      "ApplyReport",
      options,
    );
  }

  /**
   * Read the default ceiling
   *
   * Needs `auditor`.
   *
   * `GET /v1/default-ceiling`
   */
  getDefaultCeiling(options?: CallOptions): Promise<Tagged<api.Policy>> {
    return this.#transport.tagged(
      { method: "GET", path: "/v1/default-ceiling" },
      "Policy",
      options,
    );
  }

  /**
   * Set or remove the default ceiling
   *
   * Needs `admin`. From the next entry on, it is the link `ceiling` of each passport that has no
   * team and whose human has no ceiling.
   *
   * `PUT /v1/default-ceiling`
   */
  setDefaultCeiling(
    body: api.PolicyUpdate,
    options?: ConditionalOptions,
  ): Promise<Tagged<api.Policy>> {
    return this.#transport.tagged(
      { method: "PUT", path: "/v1/default-ceiling", body, header: "if-match" },
      "Policy",
      options,
    );
  }

  /**
   * Query the ledger
   *
   * Every answered entry is there at once. A principal reads its own entries, and an `auditor` all.
   * What looks like a credential is masked.
   *
   * `GET /v1/entries`
   */
  listEntries(
    query: api.ListEntriesQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.RecordedEntry, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/entries", query },
      "RecordedEntry",
      options,
    );
  }

  /**
   * Read one entry, with its receipt
   *
   * `GET /v1/entries/{index}`
   */
  getEntry(index: number, options?: CallOptions): Promise<api.RecordedEntry> {
    return this.#transport.json(
      { method: "GET", path: "/v1/entries/{index}", params: { index } },
      "RecordedEntry",
      options,
    );
  }

  /**
   * Explain an entry
   *
   * Its human, each link with the scope that it then had, who approved, and the outcome.
   *
   * `GET /v1/entries/{index}/explanation`
   */
  explainEntry(index: number, options?: CallOptions): Promise<api.Explanation> {
    return this.#transport.json(
      { method: "GET", path: "/v1/entries/{index}/explanation", params: { index } },
      "Explanation",
      options,
    );
  }

  /**
   * Prove that an entry is in the log
   *
   * `GET /v1/entries/{index}/proof`
   */
  getInclusionProof(index: number, options?: CallOptions): Promise<string> {
    return this.#transport.text(
      { method: "GET", path: "/v1/entries/{index}/proof", params: { index } },
      options,
    );
  }

  /**
   * Erase details
   *
   * Needs `admin`, and cannot be undone. The entries stay, so every proof still verifies. It answers
   * once the text is gone. If it is cut short after its entry, the service finishes it unasked.
   *
   * `POST /v1/erasures`
   */
  erase(body: api.ErasureRequest, options?: CallOptions): Promise<api.RecordedErasure> {
    return this.#transport.json(
      { method: "POST", path: "/v1/erasures", body, isSlow: true },
      "RecordedErasure",
      options,
    );
  }

  /**
   * The manifest of an export in CSV or OCSF
   *
   * It is there once the whole export has been sent.
   *
   * `GET /v1/exports/{index}/manifest`
   */
  getExportManifest(index: number, options?: CallOptions): Promise<Record<string, unknown>> {
    return this.#transport.json(
      { method: "GET", path: "/v1/exports/{index}/manifest", params: { index } },
      "object",
      options,
    );
  }

  /**
   * Get the rules about files
   *
   * For a passport whose command is to run in a sandbox. Nothing is recorded, and nothing is allowed.
   *
   * `GET /v1/file-rules`
   */
  getFileRules(options?: CallOptions): Promise<api.FileRules> {
    return this.#transport.json({ method: "GET", path: "/v1/file-rules" }, "FileRules", options);
  }

  /**
   * Get how requests to a host are judged
   *
   * For a proxy that could either see each request or pass a tunnel on. Nothing is recorded, and
   * nothing is allowed.
   *
   * `GET /v1/host-rules`
   */
  getHostRules(query: api.GetHostRulesQuery = {}, options?: CallOptions): Promise<api.HostRules> {
    return this.#transport.json(
      { method: "GET", path: "/v1/host-rules", query },
      "HostRules",
      options,
    );
  }

  /**
   * The identity provider
   *
   * What `procura login` needs for the device flow. 404 if the service has no provider.
   *
   * `GET /v1/identity-provider`
   */
  getIdentityProvider(options?: CallOptions): Promise<api.IdentityProvider> {
    return this.#transport.json(
      { method: "GET", path: "/v1/identity-provider" },
      "IdentityProvider",
      options,
    );
  }

  /**
   * Trace a file, a digest or a commit
   *
   * The outcomes that produced it, and for each input of theirs the last earlier outcome that
   * produced that digest, and so on. Each comes with the authority behind it. A commit also has its
   * pushes, with who approved them.
   *
   * `GET /v1/lineage`
   */
  getLineage(query: api.GetLineageQuery, options?: CallOptions): Promise<api.Lineage> {
    return this.#transport.json({ method: "GET", path: "/v1/lineage", query }, "Lineage", options);
  }

  /**
   * Report what came of an allow
   *
   * Once for each allow, by the passport's holder or by the service that made the check. A passport
   * that has since ended may still report, and the entry says so.
   *
   * `POST /v1/outcomes`
   */
  reportOutcome(body: api.Outcome, options?: CallOptions): Promise<api.RecordedOutcome> {
    return this.#transport.json(
      { method: "POST", path: "/v1/outcomes", body },
      "RecordedOutcome",
      options,
    );
  }

  /**
   * List passports
   *
   * Oldest first. A principal sees its own, an `auditor` all, and a passport itself and its descendants.
   *
   * `GET /v1/passports`
   */
  listPassports(
    query: api.ListPassportsQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.Passport, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/passports", query },
      "Passport",
      options,
    );
  }

  /**
   * Issue or delegate a passport
   *
   * With an API key this issues a root passport; with a passport it delegates. A scope that allows
   * something that an earlier link has no rule for is refused as `scope_too_wide`, with an example,
   * unless `intersect` is set. What `procura scope lint` would find comes back in `warnings`.
   *
   * `POST /v1/passports`
   */
  issuePassport(body: api.NewPassport, options?: IdempotentOptions): Promise<api.IssuedPassport> {
    return this.#transport.json(
      { method: "POST", path: "/v1/passports", body, header: "idempotency-key" },
      "IssuedPassport",
      options,
    );
  }

  /**
   * Inspect a passport
   *
   * `GET /v1/passports/{id}`
   */
  getPassport(
    id: string,
    query: api.GetPassportQuery = {},
    options?: CallOptions,
  ): Promise<api.Passport> {
    return this.#transport.json(
      { method: "GET", path: "/v1/passports/{id}", params: { id }, query },
      "Passport",
      options,
    );
  }

  /**
   * Renew a root passport
   *
   * Only its own human can. The new passport has the same terms and project, and shares the old one's
   * budgets. The old one may have expired, but not been revoked. It is left as it is, and revoking
   * either of the two does not end the other.
   *
   * `POST /v1/passports/{id}/renew`
   */
  renewPassport(
    id: string,
    body: api.RenewRequest = {},
    options?: IdempotentOptions,
  ): Promise<api.IssuedPassport> {
    return this.#transport.json(
      {
        method: "POST",
        path: "/v1/passports/{id}/renew",
        params: { id },
        body,
        header: "idempotency-key",
      },
      "IssuedPassport",
      options,
    );
  }

  /**
   * Revoke a passport and its descendants
   *
   * No allow for any of them follows this in the ledger. Repeating it changes nothing.
   *
   * `POST /v1/passports/{id}/revoke`
   */
  revokePassport(
    id: string,
    body: api.RevokeRequest = {},
    options?: CallOptions,
  ): Promise<api.Revocation> {
    return this.#transport.json(
      { method: "POST", path: "/v1/passports/{id}/revoke", params: { id }, body },
      "Revocation",
      options,
    );
  }

  /**
   * Read the policy
   *
   * Needs `auditor`.
   *
   * `GET /v1/policy`
   */
  getPolicy(options?: CallOptions): Promise<Tagged<api.Policy>> {
    return this.#transport.tagged({ method: "GET", path: "/v1/policy" }, "Policy", options);
  }

  /**
   * Set or remove the policy
   *
   * Needs `admin`. It binds every passport from the next entry on, those already issued too. Like
   * any scope it allows only what it lists, so a policy that only forbids starts with `"allow": ["*"]`.
   *
   * `PUT /v1/policy`
   */
  setPolicy(body: api.PolicyUpdate, options?: ConditionalOptions): Promise<Tagged<api.Policy>> {
    return this.#transport.tagged(
      { method: "PUT", path: "/v1/policy", body, header: "if-match" },
      "Policy",
      options,
    );
  }

  /**
   * List the policy's changes
   *
   * Needs `auditor`. Each says who made it, and has a diff against the version before.
   *
   * `GET /v1/policy/history`
   */
  listPolicyChanges(
    query: api.ListPolicyChangesQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.PolicyChange, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/policy/history", query },
      "PolicyChange",
      options,
    );
  }

  /**
   * List principals
   *
   * Oldest first. Needs `auditor`.
   *
   * `GET /v1/principals`
   */
  listPrincipals(
    query: api.ListPrincipalsQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.Principal, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/principals", query },
      "Principal",
      options,
    );
  }

  /**
   * Create a principal
   *
   * Needs `admin`. The answer holds the API key, which is never shown again. With `email` or
   * `subject` it has no key, and is someone's principal from their first sign-in.
   *
   * `POST /v1/principals`
   */
  createPrincipal(body: api.NewPrincipal, options?: CallOptions): Promise<api.Principal> {
    return this.#transport.json(
      { method: "POST", path: "/v1/principals", body },
      "Principal",
      options,
    );
  }

  /**
   * Inspect a principal
   *
   * Anyone but oneself needs `auditor`.
   *
   * `GET /v1/principals/{id}`
   */
  getPrincipal(id: string, options?: CallOptions): Promise<Tagged<api.Principal>> {
    return this.#transport.tagged(
      { method: "GET", path: "/v1/principals/{id}", params: { id } },
      "Principal",
      options,
    );
  }

  /**
   * Change a principal
   *
   * Needs `admin`. Disabling a human stops all their agents at once. The last active admin can be
   * neither disabled nor demoted.
   *
   * `PATCH /v1/principals/{id}`
   */
  updatePrincipal(
    id: string,
    body: api.PrincipalPatch,
    options?: ConditionalOptions,
  ): Promise<Tagged<api.Principal>> {
    return this.#transport.tagged(
      { method: "PATCH", path: "/v1/principals/{id}", params: { id }, body, header: "if-match" },
      "Principal",
      options,
    );
  }

  /**
   * Replace a principal's API key
   *
   * The old key stops working at once; passports are not affected. Anyone but oneself needs `admin`.
   *
   * `POST /v1/principals/{id}/key`
   */
  replaceKey(id: string, options?: CallOptions): Promise<api.Principal> {
    return this.#transport.json(
      { method: "POST", path: "/v1/principals/{id}/key", params: { id } },
      "Principal",
      options,
    );
  }

  /**
   * Show what offboarding would end
   *
   * Needs `admin`. It changes nothing.
   *
   * `GET /v1/principals/{id}/offboard`
   */
  previewOffboarding(id: string, options?: CallOptions): Promise<api.Offboarding> {
    return this.#transport.json(
      { method: "GET", path: "/v1/principals/{id}/offboard", params: { id } },
      "Offboarding",
      options,
    );
  }

  /**
   * Offboard a principal
   *
   * Needs `admin`. It disables the principal, and ends its passports, standing approvals, sessions,
   * memberships and trusts. Enabling it again brings none of those back.
   *
   * `POST /v1/principals/{id}/offboard`
   */
  offboard(
    id: string,
    body: api.RevokeRequest = {},
    options?: CallOptions,
  ): Promise<api.Offboarding> {
    return this.#transport.json(
      { method: "POST", path: "/v1/principals/{id}/offboard", params: { id }, body },
      "Offboarding",
      options,
    );
  }

  /**
   * Find the actions that could be allowed
   *
   * For a passport that is choosing which tools to offer its agent. An action is possible unless the
   * policy, the ceiling or a passport would deny it whatever its arguments. Nothing is recorded, and
   * nothing is allowed: check each call.
   *
   * `POST /v1/prospects`
   */
  findProspects(body: api.ProspectQuery, options?: CallOptions): Promise<api.Prospects> {
    return this.#transport.json(
      { method: "POST", path: "/v1/prospects", body },
      "Prospects",
      options,
    );
  }

  /**
   * List sessions
   *
   * A session is one human's checks that have the same `context.session`. Those that started last
   * come first. An `auditor` sees all, a lead also its teams', and anyone else their own.
   *
   * `GET /v1/sessions`
   */
  listSessions(
    query: api.ListSessionsQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.Session, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/sessions", query },
      "Session",
      options,
    );
  }

  /**
   * Read what a session did
   *
   * Its files, hosts, commits, questions and subagents, and each of its checks in order. One answer
   * covers up to 10,000 checks.
   *
   * `GET /v1/sessions/{id}`
   */
  getSession(
    id: string,
    query: api.GetSessionQuery = {},
    options?: CallOptions,
  ): Promise<api.SessionActivity> {
    return this.#transport.json(
      { method: "GET", path: "/v1/sessions/{id}", params: { id }, query },
      "SessionActivity",
      options,
    );
  }

  /**
   * Make a link to the console
   *
   * It signs the caller in once, within two minutes, and that use is recorded. A passport gets none.
   *
   * `POST /v1/sign-in-links`
   */
  createSignInLink(options?: CallOptions): Promise<api.SignInLink> {
    return this.#transport.json(
      { method: "POST", path: "/v1/sign-in-links" },
      "SignInLink",
      options,
    );
  }

  /**
   * List standing approvals
   *
   * Oldest first. A principal sees its own, and an `auditor` all.
   *
   * `GET /v1/standing-approvals`
   */
  listStandingApprovals(
    query: api.ListStandingApprovalsQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.StandingApproval, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/standing-approvals", query },
      "StandingApproval",
      options,
    );
  }

  /**
   * Give a standing approval
   *
   * It answers what the caller's own root passports ask in that project, where its rules surely
   * match. It never lifts a denial, a budget, a pin, or a question from the policy, a ceiling or a
   * child passport. Pending approvals that it covers stop waiting for the caller.
   *
   * `POST /v1/standing-approvals`
   */
  createStandingApproval(
    body: api.NewStandingApproval,
    options?: CallOptions,
  ): Promise<api.StandingApproval> {
    return this.#transport.json(
      { method: "POST", path: "/v1/standing-approvals", body },
      "StandingApproval",
      options,
    );
  }

  /**
   * Inspect a standing approval
   *
   * `GET /v1/standing-approvals/{id}`
   */
  getStandingApproval(id: string, options?: CallOptions): Promise<api.StandingApproval> {
    return this.#transport.json(
      { method: "GET", path: "/v1/standing-approvals/{id}", params: { id } },
      "StandingApproval",
      options,
    );
  }

  /**
   * Revoke a standing approval
   *
   * Open to its human and to an `admin`. No allow that rests on it follows this in the ledger.
   * Repeating it changes nothing.
   *
   * `POST /v1/standing-approvals/{id}/revoke`
   */
  revokeStandingApproval(
    id: string,
    body: api.RevokeRequest = {},
    options?: CallOptions,
  ): Promise<api.StandingApproval> {
    return this.#transport.json(
      { method: "POST", path: "/v1/standing-approvals/{id}/revoke", params: { id }, body },
      "StandingApproval",
      options,
    );
  }

  /**
   * Count entries
   *
   * Days come in order, and anything else with the largest count first. Counts are exact. With no
   * filters but `human`, `team`, `kind`, `action`, `decision`, `code`, `from` and `to`, they come from
   * rollups. Any other filter reads each entry that it matches.
   *
   * `GET /v1/summary`
   */
  summarise(
    query: api.SummariseQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.Tally, void> {
    return this.#transport.pages({ method: "GET", path: "/v1/summary", query }, "Tally", options);
  }

  /**
   * List the suspensions in force
   *
   * Oldest first. An `auditor` sees all. Others see those that name their own passports, a team
   * that they lead, or its passports.
   *
   * `GET /v1/suspensions`
   */
  listSuspensions(
    query: api.ListSuspensionsQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.Suspension, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/suspensions", query },
      "Suspension",
      options,
    );
  }

  /**
   * Suspend a passport, an agent, a template, a team or everything
   *
   * From the next entry on, a check is denied as `suspended` if any passport of its chain fits, and
   * sandboxes under such passports end. An `admin` may suspend anything, a lead their team or its
   * passports, and a human their own passports. Repeating it gives the same suspension.
   *
   * `POST /v1/suspensions`
   */
  createSuspension(body: api.NewSuspension, options?: CallOptions): Promise<api.Suspension> {
    return this.#transport.json(
      { method: "POST", path: "/v1/suspensions", body },
      "Suspension",
      options,
    );
  }

  /**
   * Inspect a suspension
   *
   * `GET /v1/suspensions/{id}`
   */
  getSuspension(id: string, options?: CallOptions): Promise<api.Suspension> {
    return this.#transport.json(
      { method: "GET", path: "/v1/suspensions/{id}", params: { id } },
      "Suspension",
      options,
    );
  }

  /**
   * Lift a suspension
   *
   * Open to an `admin`, and to whoever made it while they could make it again. Repeating it changes
   * nothing.
   *
   * `POST /v1/suspensions/{id}/lift`
   */
  liftSuspension(
    id: string,
    body: api.RevokeRequest = {},
    options?: CallOptions,
  ): Promise<api.Suspension> {
    return this.#transport.json(
      { method: "POST", path: "/v1/suspensions/{id}/lift", params: { id }, body },
      "Suspension",
      options,
    );
  }

  /**
   * List teams
   *
   * Oldest first. A principal sees those that it is in, and an `auditor` all.
   *
   * `GET /v1/teams`
   */
  listTeams(query: api.ListTeamsQuery = {}, options?: CallOptions): AsyncGenerator<api.Team, void> {
    return this.#transport.pages({ method: "GET", path: "/v1/teams", query }, "Team", options);
  }

  /**
   * Delete a team
   *
   * Needs `admin`. Its memberships and passports end for good.
   *
   * `DELETE /v1/teams/{name}`
   */
  deleteTeam(name: string, options?: ConditionalOptions): Promise<api.Team> {
    return this.#transport.json(
      { method: "DELETE", path: "/v1/teams/{name}", params: { name }, header: "if-match" },
      "Team",
      options,
    );
  }

  /**
   * Inspect a team
   *
   * Open to its members and to an `auditor`. Its leads and auditors are also shown its members.
   *
   * `GET /v1/teams/{name}`
   */
  getTeam(name: string, options?: CallOptions): Promise<Tagged<api.Team>> {
    return this.#transport.tagged(
      { method: "GET", path: "/v1/teams/{name}", params: { name } },
      "Team",
      options,
    );
  }

  /**
   * Create or replace a team
   *
   * Needs `admin`. The ceiling binds every passport of the team from the next entry on. Members stay
   * as they are. Names that differ only in case are one name.
   *
   * `PUT /v1/teams/{name}`
   */
  putTeam(
    name: string,
    body: api.TeamUpdate,
    options?: ConditionalOptions,
  ): Promise<Tagged<api.Team>> {
    return this.#transport.tagged(
      { method: "PUT", path: "/v1/teams/{name}", params: { name }, body, header: "if-match" },
      "Team",
      options,
    );
  }

  /**
   * List a team's members
   *
   * Oldest first. Open to its leads and to an `auditor`.
   *
   * `GET /v1/teams/{name}/members`
   */
  listMembers(
    name: string,
    query: api.ListMembersQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.Member, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/teams/{name}/members", params: { name }, query },
      "Member",
      options,
    );
  }

  /**
   * Remove a member
   *
   * Needs `admin`. Their passports in this team end for good.
   *
   * `DELETE /v1/teams/{name}/members/{principal}`
   */
  removeMember(name: string, principal: string, options?: CallOptions): Promise<api.Member> {
    return this.#transport.json(
      {
        method: "DELETE",
        path: "/v1/teams/{name}/members/{principal}",
        params: { name, principal },
      },
      "Member",
      options,
    );
  }

  /**
   * Inspect a membership
   *
   * Open to that member, to the team's leads and to an `auditor`.
   *
   * `GET /v1/teams/{name}/members/{principal}`
   */
  getMember(name: string, principal: string, options?: CallOptions): Promise<Tagged<api.Member>> {
    return this.#transport.tagged(
      { method: "GET", path: "/v1/teams/{name}/members/{principal}", params: { name, principal } },
      "Member",
      options,
    );
  }

  /**
   * Add a member, or change whether they lead
   *
   * Needs `admin`. A membership that is set here no longer follows the provider's groups.
   *
   * `PUT /v1/teams/{name}/members/{principal}`
   */
  putMember(
    name: string,
    principal: string,
    body: api.MemberUpdate = {},
    options?: ConditionalOptions,
  ): Promise<Tagged<api.Member>> {
    return this.#transport.tagged(
      {
        method: "PUT",
        path: "/v1/teams/{name}/members/{principal}",
        params: { name, principal },
        body,
        header: "if-match",
      },
      "Member",
      options,
    );
  }

  /**
   * List templates
   *
   * Oldest first. A principal sees those that it may issue from, and an `auditor` all.
   *
   * `GET /v1/templates`
   */
  listTemplates(
    query: api.ListTemplatesQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.Template, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/templates", query },
      "Template",
      options,
    );
  }

  /**
   * Delete a template
   *
   * Needs `admin`. Its passports stay as they are, and cannot be renewed. It is a 409 while a trust
   * uses the template.
   *
   * `DELETE /v1/templates/{name}`
   */
  deleteTemplate(name: string, options?: ConditionalOptions): Promise<api.Template> {
    return this.#transport.json(
      { method: "DELETE", path: "/v1/templates/{name}", params: { name }, header: "if-match" },
      "Template",
      options,
    );
  }

  /**
   * Read a template
   *
   * `GET /v1/templates/{name}`
   */
  getTemplate(name: string, options?: CallOptions): Promise<Tagged<api.Template>> {
    return this.#transport.tagged(
      { method: "GET", path: "/v1/templates/{name}", params: { name } },
      "Template",
      options,
    );
  }

  /**
   * Publish a template
   *
   * Needs `admin`. A change makes a new version. Passports keep what they were issued with.
   *
   * `PUT /v1/templates/{name}`
   */
  putTemplate(
    name: string,
    body: api.TemplateUpdate,
    options?: ConditionalOptions,
  ): Promise<Tagged<api.Template>> {
    return this.#transport.tagged(
      { method: "PUT", path: "/v1/templates/{name}", params: { name }, body, header: "if-match" },
      "Template",
      options,
    );
  }

  /**
   * List trusts
   *
   * Oldest first. Needs `auditor`.
   *
   * `GET /v1/trusts`
   */
  listTrusts(
    query: api.ListTrustsQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.Trust, void> {
    return this.#transport.pages({ method: "GET", path: "/v1/trusts", query }, "Trust", options);
  }

  /**
   * Delete a trust
   *
   * Needs `admin`. The passports that it gave run out by themselves.
   *
   * `DELETE /v1/trusts/{name}`
   */
  deleteTrust(name: string, options?: ConditionalOptions): Promise<api.Trust> {
    return this.#transport.json(
      { method: "DELETE", path: "/v1/trusts/{name}", params: { name }, header: "if-match" },
      "Trust",
      options,
    );
  }

  /**
   * Read a trust
   *
   * Needs `auditor`.
   *
   * `GET /v1/trusts/{name}`
   */
  getTrust(name: string, options?: CallOptions): Promise<Tagged<api.Trust>> {
    return this.#transport.tagged(
      { method: "GET", path: "/v1/trusts/{name}", params: { name } },
      "Trust",
      options,
    );
  }

  /**
   * Make or replace a trust
   *
   * Needs `admin`. A workload whose token it admits gets a passport from `POST /oauth/token`.
   *
   * `PUT /v1/trusts/{name}`
   */
  putTrust(
    name: string,
    body: api.TrustUpdate,
    options?: ConditionalOptions,
  ): Promise<Tagged<api.Trust>> {
    return this.#transport.tagged(
      { method: "PUT", path: "/v1/trusts/{name}", params: { name }, body, header: "if-match" },
      "Trust",
      options,
    );
  }

  /**
   * Try a token on a trust
   *
   * Needs `admin`. It says why the token would be refused, and issues and records nothing.
   *
   * `POST /v1/trusts/{name}/test`
   */
  testTrust(
    name: string,
    body: api.TrustTrialRequest,
    options?: CallOptions,
  ): Promise<api.TrustTrial> {
    return this.#transport.json(
      { method: "POST", path: "/v1/trusts/{name}/test", params: { name }, body },
      "TrustTrial",
      options,
    );
  }

  /**
   * List what was granted and never used
   *
   * Each passport that the caller may read, if it was never used or has an `allow` rule that was not.
   *
   * `GET /v1/unused`
   */
  listUnused(
    query: api.ListUnusedQuery = {},
    options?: CallOptions,
  ): AsyncGenerator<api.UnusedGrant, void> {
    return this.#transport.pages(
      { method: "GET", path: "/v1/unused", query },
      "UnusedGrant",
      options,
    );
  }
}
