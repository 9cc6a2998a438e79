version: 1
capabilities:
  production.deploy:
    risk: high
    resource: {id: args.change_id}
    idempotency_key: args.change_id   # one deploy for each change, whoever asks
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
