version: 1

providers:
  ci:
    http:
      url: "${CI_URL:-http://127.0.0.1:9001}"
      tools:
        status:
          method: GET
          path: /targets/{target}/{service}
          description: Say which version of a service is live, and whether it is healthy.
          input: {type: object, properties: {service: {type: string}, target: {type: string}}, required: [service, target]}
        test:
          method: POST
          path: /tests
          description: Run the tests of a version.
          input: {type: object, properties: {service: {type: string}, version: {type: string}}, required: [service, version]}
        run_pipeline:
          method: POST
          path: /pipelines
          description: Start a pipeline that deploys anything anywhere.
          input:
            type: object
            properties: {service: {type: string}, version: {type: string}, target: {type: string}, skip_checks: {type: boolean}}
            required: [service, version, target]
            additionalProperties: false
        job:
          method: GET
          path: /pipelines/{id}
          description: Say how a pipeline stands.
          input: {type: object, properties: {id: {type: string}}, required: [id]}
        roll_back:
          method: POST
          path: /rollbacks
          description: Put an earlier version back.
          input:
            type: object
            properties: {service: {type: string}, version: {type: string}, target: {type: string}}
            required: [service, version, target]

capabilities:
  ci.*: {returns: [], outbound: false}    # our own system
  ci.status: {effect: read}
  ci.job: {effect: read}
  ci.test:
    effect: reversible
    resource: {id: args.service + "@" + args.version}
  ci.roll_back:
    resource: {id: args.service}
    verify:
      call: ci.status
      args: {service: args.service, target: args.target}
      expect: observed.version == args.version && observed.healthy

  production.deploy:
    from: ci.run_pipeline                 # which agents then cannot call
    fixed: {target: production, skip_checks: false}
    purpose: Put a tested version of a service into production.
    not_for: Rolling back. The plane does that itself if the service is not healthy afterwards.
    risk: high
    returns: []
    outbound: false
    resource: {id: args.service}
    preview: {call: ci.status, args: {service: args.service, target: args.target}, version: preview.version}
    async:
      poll: {call: ci.job, args: {id: result.id}}
      done: observed.state == "passed"
      failed: observed.state == "failed"
      every: 50ms
    verify:
      call: ci.status
      args: {service: args.service, target: args.target}
      expect: observed.version == args.version && observed.healthy
    on_failure: compensate
    compensate: {call: ci.roll_back, args: {service: args.service, target: args.target, version: preview.version}}
    patch: {live: args.version}

tasks:
  kinds:
    release:
      require: succeeded("production.deploy", task.state.service)
      verify:
        call: ci.status
        args: {service: task.state.service, target: '"production"'}
        expect: observed.version == task.state.live && observed.healthy

policy:
  rules:
    - {id: harmless, match: ci.*, when: capability.effect != "irreversible", decision: allow}
    - {id: deploys, match: production.deploy, decision: ask, approvers: ["role:release-manager"]}
    - id: tested-first
      match: production.deploy
      when: '!succeeded("ci.test", args.service + "@" + args.version)'
      decision: deny
      reason: That version has not passed its tests in this task.
      alternatives: [ci.test]
    - {id: undo, match: ci.roll_back, when: '"compensation" in actor.roles', decision: allow, waive: [irreversible]}
