// Package wfmc is a durable process engine on PostgreSQL, with the WfMC model of
// requesters and processes.
//
// # Running a process
//
// [Open] an engine, bind Go functions to application names with [Handle], and
// [Engine.Deploy] a definition. [Engine.Start] starts a process for a requester,
// and [Engine.Wait] returns its result. A call that returns no error is stored.
//
// # Hearing how it ends
//
// Every process is started for a named [Requester]. [Requester.Receive] tells it,
// at least once and in order, when a process is suspended, resumed, completed,
// terminated or aborted, or has an incident. [Requester.ReceiveTx] does so inside
// the transaction that acknowledges the event, so its effect happens exactly once.
//
// # Your own transaction
//
// [Engine.WithTx] makes any command part of a pgx.Tx, so that an order is saved
// and its process started together or not at all.
//
// # Administration
//
// [Engine.Suspend], [Engine.Resume], [Engine.Terminate] and [Engine.Abort] take an
// actor and a reason. What goes wrong at run time is an incident: the process
// stays open until [Engine.Retry] or [Engine.Skip]. [Engine.History] has it all.
//
// # Errors
//
// A refusal matches one of the Err constants with errors.Is, and has changed
// nothing. After [ErrUnavailable], or when the context ends first, a command may
// or may not have been applied; a start with a key is safe to repeat.
package wfmc
