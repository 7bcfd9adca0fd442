# A GitHub Actions workflow that comments on each pull request with its plan. Copy it to .github/workflows.
#
# The runner labelled `salt-master` runs on the master, as the master's user. Pillar can run code there,
# so the job skips forks: whoever can push a branch must be trusted with the master. See docs/plan.md.
name: Halosphere plan

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  plan:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, salt-master]
    steps:
      - uses: actions/checkout@v4

      # Exit code 1 means that the edit changes something, which is no failure.
      - name: Plan
        run: halosphere plan --states states --pillar pillar --format markdown > plan.md || [ $? -eq 1 ]

      - name: Comment
        if: always()
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: if [ -s plan.md ]; then gh pr comment "$NUMBER" --body-file plan.md; fi
