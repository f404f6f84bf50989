# The same decision in OPA: a verified token, and three links that must each stand and allow.
package bench

default allow := false

allow if {
	[is_genuine, _, claims] := io.jwt.decode_verify(input.token, {"cert": data.key, "alg": "EdDSA", "iss": "bench"})
	is_genuine
	holder := data.links[claims.sub]
	parent := data.links[holder.parent]
	root := data.links[parent.parent]
	root.parent == null
	now := time.now_ns()
	permits(holder, now)
	permits(parent, now)
	permits(root, now)
}

permits(link, now) if {
	not link.revoked
	now < link.ends_ns
	glob.match(link.actions[_], ["."], input.action)
	glob.match(link.paths[_], ["/"], input.path)
}
