package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/wfmc"
)

func taskCalls() []call {
	tasks := source{path: "/v1/tasks", field: "activity_id"}
	return []call{{
		use: "list", short: "List tasks, oldest first", example: "wfmc task list --user ann --role sales", flags: limitFlag,
		params: []param{
			{flag: "user", usage: "the work list of the user with this `name`"},
			{flag: "role", usage: "the work list of who has this `role`"},
		},
		run: listing("/v1/tasks", "ID TASK DEFINITION KEY OFFERED ASSIGNEE CHOICES", func(w wfmc.Waiting) []string {
			return []string{w.ActivityID.String(), label(w.Activity, w.Name), w.Definition, w.Key,
				cmp.Or(strings.Join(w.Offered, ", "), "anyone"), w.Assignee, strings.Join(w.Choices, ", ")}
		}),
	}, {
		use: "show ID", short: "Show a task's inputs, and the results that it expects", example: "wfmc task show $TASK", offers: tasks,
		run: showTask,
	}, {
		use: "claim ID", short: "Take a task that is offered to you", example: "wfmc task claim $TASK", offers: tasks,
		run: posting("/v1/activities/{}/claim", "Task %s is claimed."),
	}, {
		use: "release ID", short: "Give a task back", example: "wfmc task release $TASK", offers: tasks, params: []param{reason},
		run: posting("/v1/activities/{}/release", "Task %s is released."),
	}, {
		use: "reassign ID USER", short: "Give a task to a user", example: "wfmc task reassign $TASK ann", offers: tasks, params: []param{reason},
		run: func(ctx context.Context, r *request) error {
			r.body["user"] = r.args[1]
			return posting("/v1/activities/{}/reassign", "Task %s is reassigned.")(ctx, r)
		},
	}, {
		use: "complete ID", short: "Complete a task, or as an admin any step", offers: tasks, params: []param{reason}, flags: dataFlags("result"),
		example: "wfmc task complete $TASK --set approved=true\nwfmc task complete $TASK --set choice=Reject",
		run:     completeTask,
	}}
}

func showTask(ctx context.Context, r *request) error {
	var w wfmc.Waiting
	if err := r.get(ctx, r.path("/v1/activities/{}"), &w); err != nil {
		return err
	}
	if r.json {
		return r.stdout.json(w)
	}
	r.stdout.facts([][]string{
		{"Task", label(w.Activity, w.Name)},
		{"Process", w.Definition + " " + label(w.ProcessID.String(), w.Key)},
		{"State", w.Why},
		{"Choices", strings.Join(w.Choices, ", ")},
	})
	r.stdout.section("Inputs", valueRows(w.Inputs))
	var outputs [][]string
	for _, field := range w.Outputs {
		outputs = append(outputs, []string{field.Name, field.Type.String()})
	}
	r.stdout.section("Results", outputs)
	return nil
}

func completeTask(ctx context.Context, r *request) error {
	types := map[string]data.Type{process.ChoiceName: {Kind: data.String}}
	if len(r.set) > 0 {
		var w wfmc.Waiting
		if err := r.get(ctx, r.path("/v1/activities/{}"), &w); err != nil {
			return err
		}
		// A user may see the task and not its process.
		variables, err := r.typesIn(ctx, w.ProcessID.String())
		if refused, ok := errors.AsType[*refusal](err); err != nil && (!ok || refused.Status/100 != 4) {
			return err
		}
		maps.Copy(types, variables)
		for _, field := range w.Outputs {
			types[field.Name] = field.Type
		}
	}
	if err := r.assignAll(r.set, types); err != nil {
		return err
	}
	r.body["result"] = r.values
	return posting("/v1/activities/{}/complete", "Task %s is completed.")(ctx, r)
}
