# Every key.
version: 1
secrets:
  shop_token: {env: SHOP_TOKEN}
  deploy_key:
    file: keys/deploy
  vault: {command: [pass, show, shop]}
providers:
  shop:
    mcp: {url: "http://127.0.0.1:9000/mcp", headers: {Authorization: "Bearer ${secret:shop_token}"}}
  git:
    mcp:
      command: uvx
      args: [mcp-server-git, 8080, 1.10, true]
      env: {LANG: C.UTF-8, PORT: 010}
      cwd: repo
    trust_annotations: true
capabilities:
  shop.get_*: {effect: read, returns: [untrusted, sensitive]}
  shop.refund:
    effect: irreversible
    risk: medium
    outbound: false
    returns: []
    timeout: 30s
    clean_errors: true
    max_result: 64KiB
    resource: {id: args.order_id, tenant: args.tenant}
    idempotency_key: args.order_id + "/" + args.claim_id
approvals: {hold: 0s, ttl: 1d12h, cooldown: 10m}
limits: {request_size: 1.5 MB, result_size: 4096, rate: 100, open_approvals: 20}
policy:
  ask_for: [irreversible, high_impact]
  rules:
    - id: small
      match: shop.refund
      when: args.amount > 0 && args.amount <= 50 # the team's own limit
      decision: allow
      waive: [irreversible]
    - {id: large, match: shop.refund, decision: ask, approvers: [role:approver, "user:ann"]}
    - id: ceiling
      match: [shop.refund, "*.void"]
      when: |
        args.amount > 500 &&
        !args.approved
      decision: deny
      reason: Refunds above 500 go through Zoë’s team.
      alternatives: [shop.open_ticket]
    - {id: no-env, match: "*", paths: "**/.env", decision: deny}
