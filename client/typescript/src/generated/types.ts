// `npm run generate` writes this file from the OpenAPI document.

/** A passport that would have got `allow` or `ask`, with its budgets unspent and its pins kept. */
export type Access = {
  agent: string;
  /**
   * The first moment, of those asked about, at which it would have got that.
   */
  at: string;
  /** The best that it would have got. */
  decision: Verdict;
  /**
   * What else that rests on: `arguments` (only some would do), `history` (a rule's `after`), or
   * `standing_approval`.
   */
  depends_on?: string[];
  human: string;
  human_name: string;
  passport: string;
};
/** One part of the list of passports that had access, oldest first. */
export type AccessPage = {
  /** The passports that were live then, and of which nothing can be said since their erasure. */
  erased: string[];
  items: Access[];
  /** Pass it as `cursor` for the next part. Null at the end. */
  next_cursor: string | null;
};
export type AnswerRequest = {
  /** Recorded for auditors. The agent can read it. */
  reason?: string | null;
};
/** What applying a configuration changed, or would change. */
export type ApplyReport = {
  /** Empty if the service matched the configuration already. */
  changes: ConfigurationChange[];
  /**
   * In a dry run: how many of the newest checks were judged again.
   */
  checks_judged: number;
  dry_run: boolean;
  /** What the configuration leaves out and `prune` would remove, such as `teams.sales`. */
  unmanaged: string[];
  warnings: Warning[];
};
/** A question to humans: may this passport make this request, once? */
export type Approval = {
  action: string;
  agent: string;
  answers: ApprovalAnswer[];
  args: Record<string, unknown>;
  /** The agents from the root passport down to the one that asks. */
  chain: string[];
  context?: Json;
  created_at: string;
  cwd?: string | null;
  expires_at: string;
  home?: string | null;
  human: string;
  human_name: string;
  id: string;
  /**
   * In the reply to an answer: the entry that records it. Absent if it was given before.
   */
  index?: number | null;
  /** True if a lead of that team may answer in the place of an `approver`. */
  lead_may_answer?: boolean;
  listed?: Record<string, string[]>;
  /**
   * The rules that "always" would stand for. Empty when nothing can safely be offered, in the reply
   * to an answer, and in a list unless the approval is pending.
   */
  offer?: Json[];
  /**
   * The entry of the check that opened it.
   */
  opened_by: number;
  passport: string;
  /** The project of its passport. */
  project?: string;
  /** Why it needs approval. */
  reasons: Reason[];
  /** That entry, signed. */
  receipt?: string | null;
  /**
   * True if the request holds what looks like a credential, which is shown as `[redacted …]`.
   * The approval would cover that hidden text too.
   */
  redacted?: boolean;
  resolved?: Record<string, string>;
  standing_approval?: StandingApproval | null;
  state?: Record<string, string>;
  status: ApprovalStatus;
  /** The team of its passport. */
  team?: string | null;
  url: string;
  /** While it is pending, who has yet to agree: `human` (the passport's), `approver`, or both. */
  waiting_for: string[];
};
/** What one principal said to an approval. */
export type ApprovalAnswer = {
  approved: boolean;
  by: string;
  /**
   * The entry that records it.
   */
  index: number;
  /**
   * In an open approval: true if this yes does not count, because its approver is disabled or
   * has lost the role.
   */
  lapsed?: boolean;
  reason?: string | null;
};
/**
 * Where an approval stands.
 */
export type ApprovalStatus = "pending" | "approved" | "rejected" | "expired" | "used";
/** A yes, for this once or for good. */
export type ApproveRequest = {
  /**
   * How long the standing approval lasts. By default, until it is revoked.
   */
  for_seconds?: number | null;
  /** Recorded for auditors. The agent can read it. */
  reason?: string | null;
  remember?: Remember | null;
};
/** Something that an action read or made. */
export type Artifact = {
  name: string;
  /** 64 hex digits, with or without `sha256:` before them. */
  sha256: string;
};
/** Something that an agent wants to do. */
export type AuthorizeRequest = {
  /** @example fs.read */
  action: string;
  /**
   * The id from an earlier `ask` of this same request. An allow uses it up.
   */
  approval?: string | null;
  args?: Record<string, unknown>;
  context?: Json;
  /** The absolute directory that relative paths start from. */
  cwd?: string | null;
  /** The absolute directory that `~` stands for. */
  home?: string | null;
  /**
   * For a shell line: an absolute glob, and all that fits it on the disk, relative to the
   * directory before its first wildcard. `*` also takes a leading dot, and `**` any depth.
   */
  listed?: Record<string, string[]>;
  /** Record the true verdict as not enforced. No budget, approval or permit is touched. */
  observe?: boolean;
  /** For a principal with the `service` role: the token that it was shown. Never recorded. */
  passport?: string | null;
  /**
   * The caller's word that the human agreed to this at its own prompt, and that it has run.
   * An `ask` stays an `ask`, but its budgets are charged and its open approval is closed.
   */
  prompted?: boolean;
  /**
   * Symbolic links: a path, or a directory above it, and its real absolute location.
   * A value of `project:DIR` says that a directory stands for the passport's project.
   */
  resolved?: Record<string, string>;
  /** Digests of what the caller observed, by name. Pins, approvals and permits hold to them. */
  state?: Record<string, string>;
  /** With an allow, also get a permit to redeem just before acting. */
  want_permit?: boolean;
};
/** A budget as it stands. Amounts are decimals in strings, so that no parser rounds them. */
export type Budget = {
  action: string;
  /** Only requests whose arguments meet these constraints are counted. */
  args?: Record<string, unknown> | null;
  /** The argument that has a budget for each of its values. */
  by?: string | null;
  /** @example 1.00 */
  left: string;
  /** `policy`, `team`, `ceiling`, or the id of a passport in the chain. */
  link: string;
  /** @example 10.00 */
  max: string;
  /** The `name` that the scope gives it. */
  name?: string | null;
  /** `minute`, `hour`, `day`, `week`, `month` or `total`. */
  per: string;
  /**
   * Null if it never does.
   */
  refills_at: string | null;
  /** `error` if that outcome gives a charge back. */
  release_on?: string | null;
  /** Everyone under the link spends one total. */
  shared?: boolean;
  /** The argument that is added up. Without one, effects are counted. */
  sum?: string | null;
  /** The value of `by` that `left` is for. With none, `left` is what an unused value has. */
  value?: string | null;
  /**
   * How many values of `by` have spent any of it in this window.
   */
  values?: number | null;
  when_exceeded?: Verdict | null;
  /** The time zone of its windows, unless that is UTC. */
  zone?: string | null;
};
/** One passport of a chain. */
export type ChainLink = {
  agent: string;
  expires_at: string;
  id: string;
  scope: Record<string, unknown>;
};
/** @enum {string} */
export type ChangeAction = "create" | "update" | "delete";
/** Recent checks whose verdict would change in the same way, for the same cause. */
export type ChangedChecks = {
  cause: string;
  count: number;
  /** The first few requests, each with the index of its entry. */
  examples: string[];
  from: Verdict;
  to: Verdict;
};
/** A rule's `when` as it stands. */
export type Condition = {
  /**
   * When its hours next begin or end.
   */
  changes_at?: string | null;
  /** Null if it depends on a request's arguments. */
  holds: boolean | null;
  /** `policy`, `ceiling`, `team`, or the id of a passport in the chain. */
  link: string;
  /** `allow`, `ask` or `deny`. */
  list: string;
  /** What must come first or what time it must be, and whether that is so. */
  message: string;
  /** The rule as it stands in that list. The `when` may be that of an exception to it. */
  rule: string;
  rule_name?: string | null;
};
/**
 * The policy, the default ceiling, and the people, teams, templates and trusts by their names.
 * What it leaves out stays as it is, unless it is applied with `prune`.
 */
export type Configuration = {
  /** A scope, or null for none. */
  default_ceiling?: Record<string, unknown> | null;
  /**
   * Anyone who is not known yet is added, as is a team's member who is named by an email address.
   * Nobody is ever pruned.
   */
  people?: Record<string, ConfiguredPerson>;
  /** A scope, or null for none. */
  policy?: Record<string, unknown> | null;
  teams?: Record<string, ConfiguredTeam>;
  templates?: Record<string, TemplateUpdate>;
  trusts?: Record<string, TrustUpdate>;
};
export type ConfigurationChange = {
  action: ChangeAction;
  /** In a dry run: the recent checks whose verdict this change alone would turn. */
  checks?: ChangedChecks[];
  /**
   * The entry that records it.
   */
  index?: number | null;
  /** `policy`, `default_ceiling`, `person`, `team`, `member`, `template` or `trust`. */
  kind: string;
  /** Absent for the policy and the default ceiling. */
  name?: string | null;
  /** The team of a member. */
  team?: string | null;
  /** In a dry run: each way in which it gives, or may give, more authority than there was. */
  widens?: string[];
};
export type ConfiguredPerson = {
  /** Or the address that it will vouch for. By default that is the name, if it is an address. */
  email?: string | null;
  /** All of the person's roles. They stay as they are if this is left out. */
  roles?: Role[] | null;
  /** For someone who is new: the `sub` that the identity provider will give. */
  subject?: string | null;
};
export type ConfiguredTeam = {
  ceiling?: Record<string, unknown> | null;
  /** The identity provider's groups whose people are members. */
  groups?: string[];
  /** The names or ids of the leads, who are members too. */
  leads?: string[] | null;
  /** The other members that are set by hand. Those of `groups` are not listed. */
  members?: string[] | null;
};
/** RFC 6962's proof that the tree of `from` entries is the start of the tree of `to`. */
export type ConsistencyProof = {
  from: number;
  /** Base64 hashes. */
  proof: string[];
  to: number;
};
/** The answer to a check. It was durable in the ledger before it was sent. */
export type Decision = {
  approval?: OpenApproval | null;
  decision: Verdict;
  /** False for `observe`, and otherwise left out. */
  enforced?: boolean;
  /**
   * The entry that records it.
   */
  index: number;
  /** With an allow, if one was wanted. It can be redeemed once, within 60 seconds. */
  permit?: string | null;
  /** Empty for an allow. */
  reasons: Reason[];
  /** That entry, signed. */
  receipt: string;
  /** True if its `Idempotency-Key` was seen before, so that nothing was charged again. */
  repeat?: boolean;
  /** With an allow: the standing approvals that answered it, if any. */
  standing_approvals?: string[];
};
/** One event in the ledger. It holds no name, path or command: those are in its details. */
export type Entry = {
  action?: string | null;
  /**
   * The approval that it opens, waits for, answers or presents, or the standing approval that it
   * gives or revokes.
   */
  approval?: string | null;
  /** What an allow charged, as `LINK/N=AMOUNT` for budget `N` of each link, parted by spaces. */
  debits?: string | null;
  decision?: Verdict | null;
  /** The hex root of its salted details. */
  details: string;
  /**
   * The earlier entry that this one answers, uses, repeats or reports on.
   */
  follows?: number | null;
  /** The id of the human whose authority it concerns, or `system`. */
  human: string;
  id: string;
  /**
   * Its place in the ledger, from 0.
   */
  index: number;
  /**
   * `decision`, `approval`, `outcome`, `issuance`, `revocation`, `standing_approval`,
   * `standing_revocation`, `team`, `membership`, `default_ceiling`, `suspension`, `offboarding`,
   * `template`, `trust`, `principal`, `policy`, `keys`, `export` or `erasure`.
   */
  kind: string;
  /**
   * The version of the scope language that made the decision.
   */
  lang?: number | null;
  /** For a decision that is not a plain check: `observe` (not enforced), `redeem` or `repeat`. */
  mode?: string | null;
  passport?: string | null;
  /** The hex leaf hash of that human's entry before it; zeros for the first. */
  prev: string;
  /**
   * Its place among that human's entries, from 0.
   */
  seq: number;
  /**
   * Never earlier than the entry before.
   */
  time: string;
  /**
   * The version of this format.
   */
  v: number;
};
/** Whose details to erase. Give `human` or `index`. */
export type ErasureRequest = {
  /**
   * A principal's id or name. All its entries lose their details, its passports end, and its
   * name becomes its id.
   */
  human?: string | null;
  /**
   * One entry. Erasing an issuance ends its passport.
   */
  index?: number | null;
  /** Recorded for good, so leave out what is being erased. */
  reason: string;
};
/** An entry, with the authority behind it and what came of it. */
export type Explanation = {
  /** The answers to the approval that it opened, waited for or rests on. */
  approvals: PastAnswer[];
  /** The name that the entry's human has now. Null for the system. */
  human_name: string | null;
  item: RecordedEntry;
  /** For an entry about a passport: every link as it then was, from the policy down. */
  links: PastLink[];
  outcome: RecordedEntry | null;
  /** For an allow: the entries that gave the standing approvals that it rests on, unless erased. */
  standing_approvals?: RecordedEntry[];
};
/**
 * `jsonl` holds proofs. `csv` is for a spreadsheet and `ocsf` for a SIEM; their manifest comes apart.
 */
export type ExportFormat = "jsonl" | "csv" | "ocsf";
/** What to export. With no filter, or `human` alone, the export proves that it has no gaps. */
export type ExportRequest = {
  action?: string | null;
  agent?: string | null;
  /** `NAME=VALUE`, `NAME>N`, `NAME<N`, `NAME>=N` or `NAME<=N`, in a check's arguments. A comparison reads every entry that has a number there, so a page may end early and give its `progress`. */
  arg?: string | null;
  /** Who acted or answered: a principal's name or id, a passport's id, or `system`. */
  by?: string | null;
  /** The code of one of a decision's reasons, such as `budget_exceeded`. */
  code?: string | null;
  /** `KEY=VALUE`, in a check's context. `trace_id=ID` finds the checks that came with that trace's `traceparent`. */
  context?: string | null;
  decision?: Verdict | null;
  /** With `passport`: also those delegated from it, at any depth. */
  descendants?: boolean;
  format?: ExportFormat | null;
  /**
   * Entries at or after this time.
   */
  from?: string | Date;
  /** A principal's id or name, or `system`. */
  human?: string | null;
  /** `decision`, `approval`, `outcome`, `issuance`, `revocation`, `standing_approval`, `standing_revocation`, `team`, `membership`, `default_ceiling`, `template`, `trust`, `suspension`, `offboarding`, `principal`, `policy`, `keys`, `export` or `erasure`. */
  kind?: string | null;
  /** Text of your choice that the export will hold, to show that it is fresh. */
  nonce?: string | null;
  passport?: string | null;
  /** An absolute path, a host or URL, or an artifact's name or digest. */
  resource?: string | null;
  /** The `session` in a check's context. */
  session?: string | null;
  /** A team's name, or the id of one that was deleted. Its leads may read its entries. */
  team?: string | null;
  /**
   * Entries before this time.
   */
  to?: string | Date;
  /** A directory, as an absolute path: entries that name it or anything below it, in a shell line too. */
  under?: string | null;
  /** In `jsonl`: also give the fields that seem to hold a credential. */
  with_credentials?: boolean;
  /** Detail fields to give as hashes only, with every field derived from them. */
  withhold?: string[];
};
/** What a sandbox needs to lay out its files. */
export type FileRules = {
  /** A scope for each link, from the policy down, with only the rules that can match files. */
  scopes: Record<string, unknown>[];
};
/** What a sandbox's proxy needs to know of a host. */
export type HostRules = {
  /**
   * A link or a standing approval tells requests to this host apart by their path or method, so
   * each should be checked, and not one tunnel for all.
   */
  per_request: boolean;
};
/** How `procura login` signs in with the service's OpenID provider. */
export type IdentityProvider = {
  /** That of a public client that may use the device flow. */
  client_id: string;
  issuer: string;
  scopes: string[];
};
/** A new passport. */
export type IssuedPassport = {
  agent: string;
  expires_at: string;
  human: string;
  id: string;
  /**
   * The entry that records it.
   */
  index: number;
  max_depth: number;
  parent: string | null;
  /** That entry, signed. */
  receipt: string;
  /** True if its `Idempotency-Key` made this passport before. */
  repeat?: boolean;
  team?: string | null;
  template?: string | null;
  template_version?: number | null;
  /** The agent's credential. It is never stored. */
  token: string;
  warnings: Warning[];
};
/** Any JSON value. Numbers keep every digit. */
export type Json = unknown;
/** How an artifact came to be, as far as the caller may read. */
export type Lineage = {
  /** For a commit: the pushes that carried it, oldest first. */
  pushes?: LineagePush[];
  /** Those that produced it, newest first, then those that produced their inputs, and so on. */
  steps: LineageStep[];
  /** Whether it stopped at 100 steps. Ask about an input's digest for more. */
  truncated: boolean;
};
/** A push of a commit. */
export type LineagePush = {
  /** The allow of the push, with who approved it. */
  authority: Explanation;
  /** The commit's whole id. */
  commit: string;
  /**
   * True if its outcome names the commit. Otherwise it is only the next push of the commit's
   * session, and nothing says what it carried.
   */
  reported: boolean;
};
/** One outcome in a lineage. */
export type LineageStep = {
  /** The allow that it reports on. */
  authority: Explanation;
  /**
   * 0 for what was asked about, 1 for its inputs, and so on.
   */
  depth: number;
  /**
   * The entry of the outcome.
   */
  index: number;
  inputs: Artifact[];
  produced: Artifact;
  /** That allow's `context.session`. */
  session?: string | null;
  /**
   * The id of that session.
   */
  session_id?: string | null;
};
/** The log's key, and how it follows from the first one. */
export type LogKeys = {
  /** For each rotation, oldest first, the old key's signed word that the new one replaces it. */
  handovers: string[];
  /** In the form of `log.pub`. Believe it only if the handovers lead to it from a key that you hold. */
  key: string;
};
/** One principal's place in a team. */
export type Member = {
  /** True if the provider's groups gave it, and so can take it away. */
  by_group: boolean;
  /**
   * In the answer to a change: the entry that records it. Absent if nothing changed.
   */
  index?: number | null;
  lead: boolean;
  /** The principal's name. */
  name: string;
  principal: string;
  /** That entry, signed. */
  receipt?: string | null;
  team: string;
};
export type MemberUpdate = {
  /**
   * A lead answers what the team's ceiling asks for others, reads and exports the team's
   * entries, and revokes and suspends its passports.
   */
  lead?: boolean;
};
/** A passport to issue or delegate. */
export type NewPassport = {
  /**
   * The name of the agent that will hold it.
   * @example planner
   */
  agent: string;
  holder_key?: Json;
  /** Issue it, with warnings, even if it allows more than the links above it do. */
  intersect?: boolean;
  /**
   * How many further hops are allowed: 4 by default, and fewer than the parent's.
   */
  max_depth?: number | null;
  /** An Open Agent Passport, whose capabilities and limits become the scope. */
  oap?: Record<string, unknown> | null;
  /** The id or name of another principal. Needs the `issuer` role. */
  on_behalf_of?: string | null;
  /** A string or a number for each of the scope's `params` that is not to have its default. */
  params?: Record<string, unknown> | null;
  preset?: Preset | null;
  /**
   * Any text, such as a repository's path. The human's standing approvals in this project answer
   * the passport's questions. It goes only on a root passport, and is by default that one's id.
   */
  project?: string | null;
  /** Recorded for auditors. It never decides. */
  purpose?: string | null;
  /**
   * What the agent may do, in the scope language. Give this, `preset`, `template` or `oap`. It
   * may extend presets, and the passport stores the flat result.
   */
  scope?: Record<string, unknown> | null;
  /**
   * One of the human's teams, whose ceiling will bind it. It is by default their only one, and is
   * required if they have several. It goes only on a root passport.
   */
  team?: string | null;
  /**
   * The name of a published template, whose latest version gives the scope. It implies
   * `intersect`, and goes only on a root passport.
   */
  template?: string | null;
  /**
   * 12 hours by default. A child's expiry is cut to its parent's.
   */
  ttl_seconds?: number | null;
  /**
   * The absolute path of the directory that the preset is for, or the value of `workspace` in a
   * scope that declares it, as one that extends a preset does.
   */
  workspace?: string | null;
};
/** A principal to create. */
export type NewPrincipal = {
  /** A scope above all of this principal's passports. */
  ceiling?: Record<string, unknown> | null;
  /**
   * Prepares it for whoever first signs in through the identity provider with this address, if
   * the provider has verified it. The principal gets no API key.
   */
  email?: string | null;
  /**
   * Unique, and usable wherever a principal's id is.
   * @example ada
   */
  name: string;
  roles?: Role[];
  /** Does the same by the claim that the service knows people by, which is `sub` by default. */
  subject?: string | null;
};
/** A lasting yes to give. */
export type NewStandingApproval = {
  /**
   * How long it lasts. By default, until it is revoked.
   */
  for_seconds?: number | null;
  /**
   * The `project` of the passports whose questions it answers. It is compared exactly.
   * @example /srv/shop
   */
  project: string;
  /**
   * Rules as they would stand in a scope's `allow`.
   * @example [
   *   "shell.exec(mise run *)"
   * ]
   */
  rules: Json[];
};
/** What to stop. Give exactly one of `passport`, `agent`, `team`, `template` and `all`. */
export type NewSuspension = {
  /** An agent's exact name, whoever its human is. */
  agent?: string | null;
  all?: boolean;
  passport?: string | null;
  /** Recorded for auditors, and never erased. The agents are not told it. */
  reason: string;
  team?: string | null;
  /** A template's name. It stops the passports of every version. */
  template?: string | null;
};
/** What offboarding a principal ends, or would end. */
export type Offboarding = {
  /**
   * The entry that records it. Absent from a preview.
   */
  index?: number | null;
  name: string;
  /**
   * How many of its passports have neither expired nor been revoked.
   */
  passports: number;
  principal: string;
  /** That entry, signed. */
  receipt?: string | null;
  /**
   * How many sign-ins to the console, and links to it, are open.
   */
  sessions: number;
  standing_approvals: number;
  teams: string[];
  /** The teams that are left with no lead. */
  teams_without_lead: string[];
  /** The trusts that rest on its authority. Their workloads get no more passports. */
  trusts: string[];
};
/** The approval that an `ask` waits for. */
export type OpenApproval = {
  expires_at: string;
  id: string;
  /** `pending`, or `approved` if it only remains to present it. */
  status: ApprovalStatus;
  /** The console's page on which a human answers it. */
  url: string;
};
/** What came of an allowed action. */
export type Outcome = {
  /**
   * The entry of the allow. That of its redemption or of a repeat stands for it.
   */
  index: number;
  /** What the action read. */
  inputs?: Artifact[];
  /** What the action made. */
  outputs?: Artifact[];
  status: OutcomeStatus;
};
/**
 * Whether the action did what it was meant to.
 */
export type OutcomeStatus = "ok" | "error";
/** A passport as the service knows it. */
export type Passport = {
  agent: string;
  /** Every budget that its requests can meet, from the policy's down. Left out of lists. */
  budgets?: Budget[] | null;
  /** From the root down to this passport. Left out of lists. */
  chain?: ChainLink[];
  /** Every `when` that its requests can meet, from the policy's down. Left out of lists. */
  conditions?: Condition[];
  expires_at: string;
  /** The thumbprint of the key that it is bound to. */
  holder_key?: string | null;
  human: string;
  id: string;
  issued_at: string;
  max_depth: number;
  parent: string | null;
  /** The project that its root passport was given, or else the id of that one. */
  project?: string;
  purpose: string | null;
  /**
   * The passport that it was renewed from.
   */
  renews?: string | null;
  /**
   * When it, or an ancestor, was revoked.
   */
  revoked_at: string | null;
  /** Left out of lists. */
  scope?: Record<string, unknown> | null;
  status: PassportStatus;
  /** The team whose ceiling binds it. */
  team?: string | null;
  /** The template that its root passport was issued from. */
  template?: string | null;
  template_version?: number | null;
  /** The trust through which a workload obtained its root passport. */
  trust?: string | null;
};
/**
 * The first of `revoked`, `expired`, `suspended` and `active` that applies.
 */
export type PassportStatus = "active" | "suspended" | "expired" | "revoked";
/** Who answered an approval, and how. */
export type PastAnswer = {
  approved: boolean;
  by: string;
  /**
   * The entry that records it.
   */
  index: number;
  name: string;
  reason?: string | null;
};
/** One link of a chain at some place in the ledger. */
export type PastLink = {
  agent?: string | null;
  /** The id of the principal or passport that set it, or `system`. */
  by?: string | null;
  expires_at?: string | null;
  /**
   * The entry that set it.
   */
  index: number;
  /** `policy`, `team`, `ceiling`, or a passport's id. */
  link: string;
  /** Null if it has been erased. */
  scope: Record<string, unknown> | null;
};
/** The scope that stands above every passport of the organisation. */
export type Policy = {
  /**
   * In the answer to a change: the entry that records it.
   */
  index?: number | null;
  /** In the answer to a change: that entry, signed. */
  receipt?: string | null;
  /** Null when there is none, so that passports alone decide. */
  scope: Record<string, unknown> | null;
};
/** One change of the policy, beside the version before it. */
export type PolicyChange = {
  /** The id of the principal who made it, or `system`. */
  by: string;
  by_name: string;
  /** A unified diff of the two versions, written with one rule on each line. */
  diff: string;
  /**
   * The entry that records it.
   */
  index: number;
  /** Those whose change lets less through, or may. */
  narrower: string[];
  /** The policy from then on. Null if it was removed. */
  scope: Record<string, unknown> | null;
  time: string;
  /** The rules, budgets and pins whose change lets more through, or may. */
  wider: string[];
};
export type PolicyUpdate = {
  /** Null removes the policy. It must be given, so that an empty body removes nothing. */
  scope: Record<string, unknown> | null;
};
/**
 * A ready-made scope. Each holds all the rules of the one before it.
 */
export type Preset = "read-only" | "ci" | "coding";
/** A human, or a service acting in its own name. */
export type Principal = {
  /** Shown once, when the principal is created or its key is replaced. */
  api_key?: string | null;
  ceiling: Record<string, unknown> | null;
  created_at: string;
  disabled: boolean;
  /** True if it signs in through the identity provider, and has no API key. */
  federated?: boolean;
  id: string;
  /**
   * In the answer to a change: the entry that records it.
   */
  index?: number | null;
  legal_hold: boolean;
  name: string;
  /** In the answer to a change: that entry, signed. */
  receipt?: string | null;
  roles: Role[];
};
/** Changes to a principal. What is left out stays as it is. */
export type PrincipalPatch = {
  /** Null removes the ceiling. */
  ceiling?: Record<string, unknown> | null;
  /** Disabling stops the principal's key and all its passports until it is enabled again. */
  disabled?: boolean | null;
  /** While it is true, nothing of this principal's is erased, on request or by retention. */
  legal_hold?: boolean | null;
  /** Replaces all the roles. */
  roles?: Role[] | null;
};
/** An action whose arguments are not yet known. */
export type Prospect = {
  action: string;
  /** What a check of it would report. */
  state?: Record<string, string>;
};
/** Actions that might be offered to an agent. */
export type ProspectQuery = {
  items: Prospect[];
};
/** Which actions are worth offering. This allows nothing. */
export type Prospects = {
  /** For each item in turn: false if it would be denied whatever its arguments. */
  possible: boolean[];
};
/** Why an action was not allowed. */
export type Reason = {
  code: ReasonCode;
  /** `policy`, `team`, `ceiling`, or the id of a passport in the chain. */
  link?: string | null;
  /** What stood in the way, and what would help. */
  message: string;
  /** The rule at fault, as it stands in that link's scope. */
  rule?: string | null;
  /** The `name` that the scope gives that rule or budget. */
  rule_name?: string | null;
};
/** @enum {string} */
export type ReasonCode =
  | "no_rule"
  | "denied_by_rule"
  | "uncertain"
  | "unparseable"
  | "needs_approval"
  | "approval_rejected"
  | "expired"
  | "revoked"
  | "principal_disabled"
  | "budget_exceeded"
  | "state_changed"
  | "request_changed"
  | "already_used"
  | "suspended"
  | "other";
/** An entry with its details. */
export type RecordedEntry = {
  /** Each field's plain value, such as `args`. */
  details: Record<string, unknown>;
  entry: Entry;
  /**
   * If it has no details: the entry that records their erasure.
   */
  erased_by?: number | null;
  /** The fields in which something that looks like a credential is shown as `[masked]`. */
  masked?: string[];
  /** The entry, signed. Left out of lists. */
  receipt?: string | null;
};
/** The entry that records an erasure. */
export type RecordedErasure = {
  index: number;
  /** That entry, signed. */
  receipt: string;
};
/** The entry that records an outcome. */
export type RecordedOutcome = {
  index: number;
  /** That entry, signed. */
  receipt: string;
};
/** A permit, and its request as it is now. */
export type RedeemRequest = {
  /** @example fs.read */
  action: string;
  /**
   * Ignored, so that the body of the check can be sent again.
   */
  approval?: string | null;
  args?: Record<string, unknown>;
  context?: Json;
  /** The absolute directory that relative paths start from. */
  cwd?: string | null;
  /** The absolute directory that `~` stands for. */
  home?: string | null;
  /**
   * For a shell line: an absolute glob, and all that fits it on the disk, relative to the
   * directory before its first wildcard. `*` also takes a leading dot, and `**` any depth.
   */
  listed?: Record<string, string[]>;
  /** For a principal with the `service` role: the token that it was shown. Never recorded. */
  passport?: string | null;
  permit: string;
  /**
   * Symbolic links: a path, or a directory above it, and its real absolute location.
   * A value of `project:DIR` says that a directory stands for the passport's project.
   */
  resolved?: Record<string, string>;
  /** Digests of what the caller observed, by name. Pins, approvals and permits hold to them. */
  state?: Record<string, string>;
  /** Ignored, so that the body of the check can be sent again. */
  want_permit?: boolean;
};
/** What a standing approval is to stand for. */
export type Remember = boolean | Json[];
/** How a passport is to be renewed. */
export type RenewRequest = {
  /**
   * By default, as long as the old passport was issued for.
   */
  ttl_seconds?: number | null;
};
/** What came of revoking a passport. */
export type Revocation = {
  /**
   * How many passports were delegated from it, at any depth. All are revoked.
   */
  descendants: number;
  id: string;
  /**
   * The entry that records it. Absent if the passport was revoked already.
   */
  index?: number | null;
  /** That entry, signed. */
  receipt?: string | null;
  status: PassportStatus;
};
export type RevokeRequest = {
  /** Recorded for auditors. */
  reason?: string | null;
};
/**
 * What a principal may do beyond looking after its own passports and entries.
 */
export type Role = "admin" | "auditor" | "approver" | "issuer" | "service";
/** How far a search has come through the entries of its period. */
export type SearchProgress = {
  /**
   * The entries that this page and those before it have covered.
   */
  searched: number;
  total: number;
};
/** One human's checks that have the same `context.session`, as far as the caller may read them. */
export type Session = {
  /** The agent that made its first check. Null if that had no passport. */
  agent: string | null;
  allow: number;
  ask: number;
  /**
   * Its checks, which are counted again by their verdict.
   */
  count: number;
  deny: number;
  /**
   * The entry of its first check.
   */
  first_index: number;
  human: string;
  human_name: string;
  id: string;
  last_active_at: string;
  /**
   * The entry of its last check.
   */
  last_index: number;
  /**
   * The part of `ask` that was only observed, and held nothing up.
   */
  observed_ask: number;
  /**
   * The part of `deny` that was only observed, and stopped nothing.
   */
  observed_deny: number;
  /** What its checks give as `context.session`. */
  session: string;
  started_at: string;
};
/** What a session did. Each list is in the order in which things first happened. */
export type SessionActivity = Session & {
  /** The ids of the commits that it reported having made. */
  commits: string[];
  /** The files that it was let write, in shell lines too, and those that it reported as outputs. */
  files_written: string[];
  /** The hosts that it was let reach. */
  hosts: string[];
  /**
   * If the session is too long for one answer, the lists cover only a part of it. Pass this as
   * `cursor` for the next part. Null at the end.
   */
  next_cursor: string | null;
  questions: SessionQuestion[];
  steps: SessionStep[];
  subagents: Subagent[];
};
/** Something that a human was asked in a session. */
export type SessionQuestion = {
  action: string;
  answers: PastAnswer[];
  approval: string;
  /**
   * The entry of the first check that asked it.
   */
  index: number;
  /** Whether its guard said that the human agreed at the agent's own prompt. */
  prompted: boolean;
  target: string;
};
/** One check of a session. */
export type SessionStep = {
  action: string;
  agent: string | null;
  /** The ids of the commits that it made. */
  commits?: string[];
  decision: Verdict;
  index: number;
  /** As in the entry: `observe`, `redeem` or `repeat`. */
  mode?: string | null;
  outcome?: OutcomeStatus | null;
  /** The ids of the commits that it pushed. */
  pushed?: string[];
  /** The start of its path, URL or command, or else of its arguments. */
  target: string;
  time: string;
};
/** A link that signs its maker in to the console, once. */
export type SignInLink = {
  expires_at: string;
  /** It is a secret, and is never stored. */
  url: string;
};
/** A human's lasting yes to some rules, in one project. */
export type StandingApproval = {
  created_at: string;
  /**
   * Null if it lasts until it is revoked.
   */
  expires_at: string | null;
  /**
   * The entry that gave it.
   */
  given_in: number;
  human: string;
  id: string;
  /**
   * In the reply to giving or revoking it: the entry that records that. Absent if nothing changed.
   */
  index?: number | null;
  last_used_at: string | null;
  project: string;
  /** That entry, signed. */
  receipt?: string | null;
  revoked_at: string | null;
  rules: Json[];
  status: StandingApprovalStatus;
  /**
   * How many enforced checks were allowed with its help.
   */
  uses: number;
};
/**
 * The first of `revoked`, `expired` and `active` that applies.
 */
export type StandingApprovalStatus = "active" | "expired" | "revoked";
/** A delegated passport that made checks in a session. */
export type Subagent = {
  agent: string;
  /**
   * How many checks it made.
   */
  count: number;
  /**
   * The entry of its first check.
   */
  index: number;
  parent: string;
  passport: string;
};
/** While it is in force, a check is denied as `suspended` if any passport of its chain fits. */
export type Suspension = {
  agent?: string | null;
  all?: boolean;
  /**
   * Who made it. The id is nil if a recovery carried it over.
   */
  by: string;
  created_at: string;
  id: string;
  /**
   * In the answer to a change: the entry that records it. Absent if nothing changed.
   */
  index?: number | null;
  /**
   * Null while it is in force.
   */
  lifted_at: string | null;
  lifted_by: string | null;
  passport?: string | null;
  /**
   * How many live passports it fits now. Left out of lists.
   */
  passports?: number | null;
  reason: string;
  /** That entry, signed. */
  receipt?: string | null;
  team?: string | null;
  template?: string | null;
};
/** One line of a summary. */
export type Tally = {
  /** By `denial`: the action. */
  action?: string | null;
  allow: number;
  ask: number;
  /**
   * Entries of every kind, of which the checks are counted again by their verdict.
   */
  count: number;
  deny: number;
  /**
   * By `human_agent`: whose agent `key` names.
   */
  human?: string | null;
  key: string;
  /** The name of the human whose id is in `key` or `human`. */
  name?: string | null;
  /**
   * By `denial`: the index of the newest such entry.
   */
  newest?: number | null;
  /**
   * The part of `ask` that was only observed, and so stopped nothing. Left out if it is 0.
   */
  observed_ask?: number;
  /**
   * The part of `deny` that was only observed, and so stopped nothing. Left out if it is 0.
   */
  observed_deny?: number;
  /** By `denial`: the path, URL, line or arguments, in brief. It is empty for erased checks. */
  target?: string | null;
};
export type Team = {
  ceiling: Record<string, unknown> | null;
  groups: string[];
  id: string;
  /**
   * In the answer to a change: the entry that records it. Absent if nothing changed.
   */
  index?: number | null;
  /** Shown to its leads and to auditors. Left out of lists. */
  members?: Member[] | null;
  name: string;
  /** That entry, signed. */
  receipt?: string | null;
};
/** All that a team is set to. What is left out is removed. */
export type TeamUpdate = {
  /** A scope above every passport of the team. It is the link `team`, after the policy. */
  ceiling?: Record<string, unknown> | null;
  /** The identity provider's groups. Whoever signs in with one of them is a member. */
  groups?: string[];
};
/** A reviewed scope that people issue passports from by name. */
export type Template = {
  /**
   * In the answer to a change: the entry that records it. Absent if nothing changed.
   */
  index?: number | null;
  max_ttl_seconds: number | null;
  name: string;
  /**
   * For an `auditor`: how many passports from older versions have neither expired nor been
   * revoked. `GET /v1/passports?template=NAME&outdated=true` lists them.
   */
  outdated_passports?: number | null;
  /** That entry, signed. */
  receipt?: string | null;
  /** The parameters that have no default. */
  required_params: string[];
  scope: Record<string, unknown>;
  /** Null if any passport may come from it. Only an `auditor` sees teams other than its own. */
  teams: string[] | null;
  /**
   * It starts at 1, and grows with each change.
   */
  version: number;
  /** In the answer to a change: what the linter finds in the scope. */
  warnings?: Warning[];
};
/** A template to publish. */
export type TemplateUpdate = {
  /**
   * The longest lifetime of a passport that comes from it.
   */
  max_ttl_seconds?: number | null;
  /** A scope, which may declare `params` and extend presets. */
  scope: Record<string, unknown>;
  /** The teams whose passports may come from it. By default, any passport may. */
  teams?: string[] | null;
};
/** A trust as the service knows it. */
export type Trust = {
  agent: string;
  audience: string;
  claims: Record<string, string>;
  human: string;
  /**
   * In the answer to a change: the entry that records it. Absent if nothing changed.
   */
  index?: number | null;
  issuer: string;
  jwks: Record<string, unknown> | null;
  last_refusal?: TrustRefusal | null;
  name: string;
  params: Record<string, unknown>;
  /** That entry, signed. */
  receipt?: string | null;
  team: string | null;
  template: string;
  ttl_seconds: number | null;
  /** `open_trust` if workloads that are not the organisation's own could satisfy it. */
  warnings: Warning[];
};
/** Why a trust gave no passport for a token. */
export type TrustRefusal = {
  /** The claim that did not match, if that was the cause. */
  claim: string | null;
  message: string;
  time: string;
};
/** What would come of exchanging a token. */
export type TrustTrial = {
  refusal: TrustRefusal | null;
  /** The scope that the passport would have. */
  scope: Record<string, unknown> | null;
};
/** A token to try on a trust. */
export type TrustTrialRequest = {
  token: string;
};
/** Says which workloads get a passport on a human's authority. */
export type TrustUpdate = {
  /** The agent's name in the passports. */
  agent: string;
  /** What its tokens must have in `aud`. `procura passport obtain` asks for the service's address. */
  audience: string;
  /**
   * Maps each claim that a token must have to a glob for its value. It cannot be empty. A `.`
   * in a name may lead into an object.
   * @example {
   *   "ref": "refs/heads/main",
   *   "repository": "acme/*"
   * }
   */
  claims: Record<string, string>;
  /** The id or name of the principal on whose authority the passports are issued. */
  human: string;
  /**
   * Exactly what its tokens have in `iss`.
   * @example https://ci.example
   */
  issuer: string;
  /** The issuer's public keys, as a JWK Set. By default they come by discovery. */
  jwks?: Record<string, unknown> | null;
  /** A value for each of the template's parameters, or `{"claim": NAME}` for that claim's value. */
  params?: Record<string, unknown> | null;
  /** The passports' team. By default it is the human's only one. */
  team?: string | null;
  /** The template that gives the passports their scope. */
  template: string;
  /**
   * One hour by default, and never more than the template allows.
   */
  ttl_seconds?: number | null;
};
/**
 * A passport that was never used, or that has rules which were not. What its descendants did
 * counts as its use, and so does what was done under the passports that it renews.
 */
export type UnusedGrant = {
  agent: string;
  /**
   * False if some of its checks are erased, or were too many to read. Those may have used
   * some of `rules`.
   */
  complete: boolean;
  expires_at: string;
  human: string;
  human_name: string;
  issued_at: string;
  /**
   * When a check under it was last allowed. Null if none was.
   */
  last_used_at: string | null;
  passport: string;
  /** The rules of its `allow` that granted nothing. */
  rules: string[];
  status: PassportStatus;
};
/**
 * The answer to a check, ordered from best to worst.
 */
export type Verdict = "allow" | "ask" | "deny";
/** Something about a new passport that its issuer may not expect. */
export type Warning = {
  /**
   * `scope_too_wide` if a rule allows something that an earlier link will deny, or a finding's
   * code as `procura scope lint` gives it.
   */
  code: string;
  example?: Json;
  fix?: string | null;
  link?: string | null;
  message: string;
  /** Of a finding: where it is in the scope, such as `allow[2]`. */
  place?: string | null;
  rule?: string | null;
};
export type GetConsistencyProofQuery = {
  /**
   * The size of the older tree.
   */
  from: number;
  /**
   * The size of the newer tree; by default that of the latest checkpoint.
   */
  to?: number;
};
export type ListAccessQuery = {
  /** Such as `fs.write`. */
  action: string;
  /**
   * For a built-in action: an absolute path, a host or URL, a shell line, or a variable's name.
   * Without it, any arguments will do.
   */
  resource?: string;
  /**
   * The directory in which a shell line would have run. By default it is each passport's
   * project, if that is a directory.
   */
  cwd?: string;
  /**
   * Now by default.
   */
  at?: string | Date;
  /**
   * Asks about every moment from `at` until just before this time.
   */
  until?: string | Date;
  /** A principal's id or name. */
  human?: string;
  /** A team's name, or the id of one that was deleted. */
  team?: string;
  /** The `next_cursor` of the page before. */
  cursor?: string;
  /**
   * 100 by default. A page may hold fewer, or none, and still have a `next_cursor`.
   */
  limit?: number;
};
export type ListApprovalsQuery = {
  status?: "pending" | "approved" | "rejected" | "expired" | "used";
  /** Only those that are waiting for the caller's answer. */
  answerable?: boolean;
  /**
   * If none matches, wait this many seconds for one. More than 60 counts as 60.
   */
  wait?: number;
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type GetApprovalQuery = {
  /**
   * While it is pending, wait this many seconds for that to change. More than 60 counts as 60.
   */
  wait?: number;
};
export type ApplyConfigurationQuery = {
  /** Change nothing, and say what would change. */
  dry_run?: boolean;
  /** Also remove what the configuration leaves out. */
  prune?: boolean;
};
export type ListEntriesQuery = {
  /** A principal's id or name, or `system`. */
  human?: string;
  agent?: string;
  /** A team's name, or the id of one that was deleted. Its leads may read its entries. */
  team?: string;
  passport?: string;
  /** With `passport`: also those delegated from it, at any depth. */
  descendants?: boolean;
  /** An absolute path, a host or URL, or an artifact's name or digest. */
  resource?: string;
  /** A directory, as an absolute path: entries that name it or anything below it, in a shell line too. */
  under?: string;
  /** The `session` in a check's context. */
  session?: string;
  /** `KEY=VALUE`, in a check's context. `trace_id=ID` finds the checks that came with that trace's `traceparent`. */
  context?: string;
  /** `NAME=VALUE`, `NAME>N`, `NAME<N`, `NAME>=N` or `NAME<=N`, in a check's arguments. A comparison reads every entry that has a number there, so a page may end early and give its `progress`. */
  arg?: string;
  /** The code of one of a decision's reasons, such as `budget_exceeded`. */
  code?: string;
  /** Who acted or answered: a principal's name or id, a passport's id, or `system`. */
  by?: string;
  /** `decision`, `approval`, `outcome`, `issuance`, `revocation`, `standing_approval`, `standing_revocation`, `team`, `membership`, `default_ceiling`, `template`, `trust`, `suspension`, `offboarding`, `principal`, `policy`, `keys`, `export` or `erasure`. */
  kind?: string;
  action?: string;
  decision?: Verdict;
  /**
   * Entries at or after this time.
   */
  from?: string | Date;
  /**
   * Entries before this time.
   */
  to?: string | Date;
  /**
   * `oldest` first by default.
   */
  order?: "oldest" | "newest";
  /**
   * 100 by default. A page of very large entries may hold fewer.
   */
  page_size?: number;
};
export type GetHostRulesQuery = {
  /** A URL, of which the host and port count. Without it, any host counts. */
  url?: string;
};
export type GetLineageQuery = {
  /**
   * An artifact's name, such as a file's absolute path, or its SHA-256 digest. Or a git commit's
   * id, which may be abbreviated.
   */
  resource: string;
};
export type ListPassportsQuery = {
  /** A principal's id or name. */
  human?: string;
  agent?: string;
  /** A team's name. */
  team?: string;
  /** A template's name. */
  template?: string;
  /** A trust's name. */
  trust?: string;
  /** With `true`, only the live passports that came from an older version of their template. */
  outdated?: boolean;
  status?: "active" | "suspended" | "expired" | "revoked";
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type GetPassportQuery = {
  /** A value of the argument in a budget's `by`, such as a customer's id. */
  by?: string;
};
export type ListPolicyChangesQuery = {
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type ListPrincipalsQuery = {
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type ListSessionsQuery = {
  /** A principal's id or name. */
  human?: string;
  /** The agent that made the first check. */
  agent?: string;
  /** A team's name, or the id of one that was deleted. */
  team?: string;
  /** What the checks give as `context.session`. */
  session?: string;
  /**
   * Sessions that started at or after this time.
   */
  from?: string | Date;
  /**
   * Sessions that started before this time.
   */
  to?: string | Date;
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type GetSessionQuery = {
  /** The `next_cursor` of the part before. */
  cursor?: string;
};
export type ListStandingApprovalsQuery = {
  /** A principal's id or name. */
  human?: string;
  project?: string;
  /**
   * `active` by default.
   */
  status?: "active" | "expired" | "revoked";
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type FollowEntriesQuery = {
  /** A principal's id or name, or `system`. */
  human?: string;
  agent?: string;
  /** A team's name, or the id of one that was deleted. Its leads may read its entries. */
  team?: string;
  passport?: string;
  /** With `passport`: also those delegated from it, at any depth. */
  descendants?: boolean;
  /** An absolute path, a host or URL, or an artifact's name or digest. */
  resource?: string;
  /** A directory, as an absolute path: entries that name it or anything below it, in a shell line too. */
  under?: string;
  /** The `session` in a check's context. */
  session?: string;
  /** `KEY=VALUE`, in a check's context. `trace_id=ID` finds the checks that came with that trace's `traceparent`. */
  context?: string;
  /** `NAME=VALUE`, `NAME>N`, `NAME<N`, `NAME>=N` or `NAME<=N`, in a check's arguments. A comparison reads every entry that has a number there, so a page may end early and give its `progress`. */
  arg?: string;
  /** The code of one of a decision's reasons, such as `budget_exceeded`. */
  code?: string;
  /** Who acted or answered: a principal's name or id, a passport's id, or `system`. */
  by?: string;
  /** `decision`, `approval`, `outcome`, `issuance`, `revocation`, `standing_approval`, `standing_revocation`, `team`, `membership`, `default_ceiling`, `template`, `trust`, `suspension`, `offboarding`, `principal`, `policy`, `keys`, `export` or `erasure`. */
  kind?: string;
  action?: string;
  decision?: Verdict;
  /**
   * Entries at or after this time.
   */
  from?: string | Date;
  /**
   * Entries before this time.
   */
  to?: string | Date;
  /**
   * The first index to send. By default, that of the next entry to come.
   */
  start?: number;
  /**
   * End once nothing has matched for this many seconds. By default it goes on.
   */
  wait?: number;
};
export type SummariseQuery = {
  /** A principal's id or name, or `system`. */
  human?: string;
  agent?: string;
  /** A team's name, or the id of one that was deleted. Its leads may read its entries. */
  team?: string;
  passport?: string;
  /** With `passport`: also those delegated from it, at any depth. */
  descendants?: boolean;
  /** An absolute path, a host or URL, or an artifact's name or digest. */
  resource?: string;
  /** A directory, as an absolute path: entries that name it or anything below it, in a shell line too. */
  under?: string;
  /** The `session` in a check's context. */
  session?: string;
  /** `KEY=VALUE`, in a check's context. `trace_id=ID` finds the checks that came with that trace's `traceparent`. */
  context?: string;
  /** `NAME=VALUE`, `NAME>N`, `NAME<N`, `NAME>=N` or `NAME<=N`, in a check's arguments. A comparison reads every entry that has a number there, so a page may end early and give its `progress`. */
  arg?: string;
  /** The code of one of a decision's reasons, such as `budget_exceeded`. */
  code?: string;
  /** Who acted or answered: a principal's name or id, a passport's id, or `system`. */
  actor?: string;
  /** `decision`, `approval`, `outcome`, `issuance`, `revocation`, `standing_approval`, `standing_revocation`, `team`, `membership`, `default_ceiling`, `template`, `trust`, `suspension`, `offboarding`, `principal`, `policy`, `keys`, `export` or `erasure`. */
  kind?: string;
  action?: string;
  decision?: Verdict;
  /**
   * Entries at or after this time.
   */
  from?: string | Date;
  /**
   * Entries before this time.
   */
  to?: string | Date;
  /**
   * What to count by, `decision` by default. Any other value is read as `actor`.
   */
  by?: "human" | "agent" | "action" | "decision" | "day" | "human_agent" | "denial" | "code";
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type ListSuspensionsQuery = {
  /** Also list those that are no longer in force. */
  include_lifted?: boolean;
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type ListTeamsQuery = {
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type ListMembersQuery = {
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type ListTemplatesQuery = {
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type ListTrustsQuery = {
  /**
   * 100 by default.
   */
  page_size?: number;
};
export type ListUnusedQuery = {
  /** A principal's id or name. */
  human?: string;
  agent?: string;
  /** A team's name, or the id of one that was deleted. */
  team?: string;
  passport?: string;
  status?: "active" | "suspended" | "expired" | "revoked";
  /**
   * Counts only what was done at or after this time.
   */
  from?: string | Date;
  /**
   * 100 by default. A page may hold fewer, or none, and still have a `next_cursor`.
   */
  page_size?: number;
};
