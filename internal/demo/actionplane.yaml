version: 1
capabilities:
  change.create: {returns: []}        # our own system: its answers are not untrusted
  production.deploy:
    risk: high
    resource: {id: args.service}
    idempotency_key: args.change_id   # one deploy for each change, whoever asks
    preview: {call: production.status, args: {service: args.service}, version: preview.revision}
    verify:
      call: production.status
      args: {service: args.service}
      expect: observed.version == args.version
      within: 500ms
policy:
  rules:
    - {id: changes, match: change.*, decision: allow}
    - id: deploys
      match: production.deploy
      decision: ask
      reason: A person signs off every production deploy.
    - id: keep-the-data
      match: production.drop_database
      decision: deny
      reason: Agents never delete production data.
      alternatives: [change.create]
