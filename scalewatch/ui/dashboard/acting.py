"""The dashboard with the keys that change things. A read-only session never has this class."""

from collections.abc import Callable

from scalewatch.model.plans import Plan
from scalewatch.ui.dashboard import keys
from scalewatch.ui.dashboard.screen import Dashboard
from scalewatch.ui.keys import Key, bindings
from scalewatch.ui.theme import ALARM

_MOST_REASONS = 3


class ActingDashboard(Dashboard):
    BINDINGS = bindings(keys.ACTING)
    KEYS = (*keys.ACTING, *keys.NOT_ACTING)

    def offers(self) -> dict[Key, str]:
        offers, cluster, rows = super().offers(), self.selection.cluster, self.selection.rows
        if cluster is None:
            return offers
        offers[keys.CLEAN] = f"clean {self.session.cleanable:,}"
        if cluster.scheduler == "up":
            offers[keys.TIMEOUT] = keys.TIMEOUT.label
        view = rows.current
        if view and view.verdict != "ended" and not view.job.cancelling.forbidden:
            offers[keys.CANCEL] = keys.CANCEL.label
            if view.releasable:
                offers[keys.RELEASE] = keys.RELEASE.label
        if rows.marked:
            offers[keys.CANCEL] = f"cancel {len(rows.marked):,}"
        return offers

    async def action_clean(self) -> None:
        from scalewatch.actions.preview import preview_clean

        if self._is_free():
            await self._preview("Clean", lambda: preview_clean(self.session.monitor))

    async def action_release(self) -> None:
        from scalewatch.actions.preview import preview_release

        if self._is_free() and (ids := self._selected_ids()):
            await self._preview("Release", lambda: preview_release(self.session.monitor, ids))

    async def action_cancel(self) -> None:
        from scalewatch.actions.planning import plan_cancel

        if self._is_free() and (ids := self._selected_ids()):
            await self._offer(plan_cancel(self.session.assessment, ids))

    async def action_timeout(self) -> None:
        from scalewatch.ui.sheets.timeout import Timeout

        self.selection.stay()
        if self.selection.cluster is None:
            self.session.say("There is no cluster to give a timeout.")
        elif self._is_free():
            await self.app.push_screen(Timeout(self.session, self.selection.cluster))

    def _is_free(self) -> bool:
        if self.session.action_under_way:
            self.session.say("The last action is still under way.")
        return not self.session.action_under_way

    def _selected_ids(self) -> list[str]:
        self.selection.stay()
        jobs = [view.job for view in self.selection.rows.selection()]
        if not jobs:
            self.session.say("No job is selected.")
        elif all(job.cancelling.forbidden for job in jobs):
            first = jobs[0]
            self.session.say(f"{first.id} cannot be ended from here: {first.cancelling.forbidden}")
            return []
        return [job.id for job in jobs]

    async def _preview(self, title: str, make_plan: Callable[[], Plan]) -> None:
        """Makes the plan in the background, since that may look inside the jobs."""
        from scalewatch.ui.sheets.confirm import Looking

        looking = Looking(self.session, title)

        async def offer(plan: Plan) -> None:
            if looking.is_open:
                looking.close()
                await self._offer(plan, may_count_down=not looking.was_interrupted)

        def give_up(why: str) -> None:
            if looking.is_open:
                looking.close()
                self.session.say(f"Could not {title.lower()}: {why}", ALARM)

        await self.app.push_screen(looking)
        self.session.in_background(make_plan, offer, give_up)

    async def _offer(self, plan: Plan, may_count_down: bool = False) -> None:
        from scalewatch.ui.sheets.confirm import Confirm

        if plan.steps:
            await self.app.push_screen(Confirm(self.selection, plan, may_count_down))
            return
        reasons = [f"{job}: {why.rstrip('.')}." for job, why in plan.left_out[:_MOST_REASONS]]
        if plan.action == "clean" and not reasons:
            reasons = ["No job is known to be dead."]
        self.session.say(" ".join([f"Nothing to {plan.action}.", *reasons]))
