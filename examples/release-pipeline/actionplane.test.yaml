tests:
  - name: a tested version asks
    capability: production.deploy
    args: {service: checkout, version: 2.4.0}
    preview: {version: 2.3.9, healthy: true}
    task: {succeeded: [{capability: ci.test, resource: checkout@2.4.0}]}
    expect: ask
    rule: deploys
  - name: another version's tests do not count
    capability: production.deploy
    args: {service: checkout, version: 2.4.1}
    preview: {version: 2.3.9, healthy: true}
    task: {succeeded: [{capability: ci.test, resource: checkout@2.4.0}]}
    expect: deny
    rule: tested-first
  - name: the checks cannot be skipped
    capability: production.deploy
    args: {service: checkout, version: 2.4.0, skip_checks: true}
    expect: deny
    rule: actionplane/schema
  - name: the broad tool is out of reach
    capability: ci.run_pipeline
    args: {service: checkout, version: 2.4.0, target: production, skip_checks: true}
    expect: deny
    rule: actionplane/hidden
  - name: an agent cannot roll back
    capability: ci.roll_back
    args: {service: checkout, version: 1.0.0, target: production}
    expect: deny
  - name: tests need nobody
    capability: ci.test
    args: {service: checkout, version: 2.4.0}
    expect: allow
